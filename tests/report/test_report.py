import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.image import imread

from certify import report
from certify.core.interval.box import Bracket
from certify.core.model import Axis
from certify.core.theorems.convergence import PolynomialBound
from certify.core.theorems.density import Density
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.timed import TimedResult
from certify.questions.density.result import DensityResult
from certify.questions.passage.result import PassageResult
from certify.questions.poisson.result import PoissonResult
from certify.report import data, figures, markdown, terminal, text
from certify.results.plots import Curve, Plot, Surface
from certify.results.values import Value

AWKWARD = "<b>x</b> [a](b) ![c](d) *e* _f_ `g` | $\\frac$ &amp; [red]h[/blue] #"


def page(run, **answers):
    return markdown.report(replace(run, answers=answers or run.answers), report.CERTIFICATE)


def test_first_screen_has_the_claim_and_its_figures(made_run):
    screen = "\n".join(page(made_run).splitlines()[:12])
    assert "from x = 1," in screen
    assert "at most 12.35 * 0.997813^n" in screen
    for figure in ("0.002187", "3,251", "statistical", "0.99"):
        assert f"| {figure} " in screen


def test_report_has_what_is_needed_to_judge_it(made_run):
    case = replace(made_run.case, inputs={"/somewhere/data.csv": "cd" * 32})
    body = page(replace(made_run, case=case))
    wanted = ('x = "x / 2"', "by intervals", "17,000", "0.009", "32 ulp", "ideal", "seed", "numba")
    for part in (*wanted, "data.csv", "cd" * 32, "(convergence-bound.png)"):
        assert part in body
    assert "somewhere" not in body


def test_a_proof_does_not_trust_random_draws(made_run):
    answer = replace(made_run.answers["convergence"], grade="proved", confidence=1.0, ledger=())
    assert "ideal" not in page(made_run, convergence=answer)


def test_any_certificate_comes_with_its_trusted_base(made_run):
    run = replace(made_run, certificate={})
    assert "## Trusted base" in page(run, passage=PassageResult(grade="estimate"))


def test_a_claim_about_time_keeps_the_names_of_the_states(made_run):
    chain = replace(made_run.case.chain, axes=(Axis("X_n", 0.0, 1.0),))
    answer = TimedResult(grade="proved", steps=1.5)
    claim = answer.claim(chain, made_run.case.questions["convergence"])
    assert claim.startswith(": from X_n = 1,")
    assert claim.endswith("at time t is at most 0.01, for every t >= 1.5.")


def test_polynomial_bounds_alone_make_the_claim(made_run):
    bounds = (PolynomialBound(order=2, constant=1.5), PolynomialBound(order=3, constant=2.00001))
    answer = ConvergenceResult(grade="proved", confidence=1.0, polynomial=bounds, steps=19)
    assert "2.001 / ((1 + n) (1 + n/2))" in page(made_run, convergence=answer)


@pytest.mark.parametrize(
    ("name", "kind", "figures"),
    [
        ("convergence", ConvergenceResult, {"estimated_rate": 0.75}),
        ("passage", PassageResult, {"values": (Value(0.75, at=(1.0,)),)}),
        ("poisson", PoissonResult, {"mean": Value(0.75)}),
    ],
)
def test_an_estimate_never_reads_as_a_certificate(made_run, name, kind, figures):
    answer = kind(grade="estimate", reason="it jumps", advice="smooth it", **figures)
    body = page(made_run, **{name: answer}).lower().replace("not certified", "")
    for part in ("0.75", "it jumps", "smooth it"):
        assert part in body
    for word in ("certified", "bound", "bracket", "trusted"):
        assert word not in body


@pytest.mark.parametrize("unique", [False, True])
def test_the_stationary_mean_is_named_only_if_there_is_exactly_one(made_run, unique):
    mean = Value(0.33333, Bracket(0.333301, 0.333399))
    answer = PoissonResult(
        grade="proved", confidence=1.0, mean=mean, stationary=True, unique=unique
    )
    body = page(made_run, poisson=answer)
    assert ("stationary mean" in body) == unique
    assert ("long-run average" in body) != unique


@pytest.mark.parametrize(
    ("bracket", "wide"),
    [((0.2, 1480), True), ((99.6, 100.4), False), ((-0.004, 0.004), False), ((-0.1, 0.1), True)],
)
def test_the_headline_says_when_a_bracket_is_wide(made_run, bracket, wide):
    value = Value(bracket=Bracket(*bracket), at=(1.0,))
    answer = PassageResult(grade="proved", confidence=1.0, values=(value,), scale=1.0)
    assert ("wider than the 1% asked for" in page(made_run, passage=answer).splitlines()[4]) == wide


def test_json_has_the_documented_keys_and_no_infinities(made_run):
    value = Value(math.nan, Bracket(1.0, math.inf), (0.0,))
    answers = {
        **made_run.answers,
        "passage": PassageResult(grade="proved", confidence=1.0, values=(value,)),
        "poisson": PoissonResult(grade="none", reason="why"),
    }
    run = replace(made_run, answers=answers)
    found = json.loads(json.dumps(data.answers(run), allow_nan=False))
    common = {"grade", "confidence", "reason"}
    rates = {"rate", "premultiplier", "steps", "estimated_rate", "bounds", "polynomial"}
    rates |= {"estimated_rate_error", "estimated_steps", "estimated_steps_error"}
    assert set(found["convergence"]) == common | rates
    assert found["convergence"]["bounds"] == [{"rate": 0.99781234, "premultiplier": 12.34111}]
    assert set(found["poisson"]) == common | {
        "values",
        "mean",
        "variance",
        "averages",
        "precision_met",
    }
    assert found["passage"]["values"] == [
        {"estimate": None, "error": None, "lower": 1.0, "upper": None}
    ]
    assert "[1, inf]" in page(run)


@given(st.text("ab1 \n\\`*_[]()<>!|#&;:~$/=-", max_size=20) | st.just(AWKWARD))
def test_text_stays_text_in_markdown(words):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    source = f"# {text.escape(words)}\n\n{text.table(['h', 'k'], [[words, 'end']])}"
    spans = [token.children for token in parser.parse(source) if token.type == "inline"]
    assert {child.type for span in spans for child in span} <= {"text"}
    shown = " ".join(words.split())
    assert ["".join(c.content for c in span) for span in spans] == [shown, "h", "k", shown, "end"]


def test_a_model_cannot_close_its_code_block():
    (token,) = MarkdownIt().parse(text.code_block("a\n```\n# b"))
    assert token.content == "a\n```\n# b\n"


def test_text_stays_text_in_the_terminal(made_run, capsys):
    terminal.summary(replace(made_run, case=replace(made_run.case, title=f"{AWKWARD}\x1b[2J")))
    shown = capsys.readouterr().out
    assert AWKWARD in shown
    assert "\x1b" not in shown


def test_spreadsheets_get_numbers_but_no_formulas():
    cells = [text.spreadsheet_cell(cell) for cell in ("=1+1", "\t@a", "-1+a", "-1.5e-3")]
    assert cells == ["'=1+1", "'@a", "'-1+a", "-1.5e-3"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("logarithmic", [False, True])
@pytest.mark.parametrize("values", [[1, 20, 300], [0, 0, 0], [np.nan] * 3, [np.inf, -1, 1e308]])
def test_any_values_and_labels_can_be_drawn(values, logarithmic):
    x, y = np.array([0.0, 1.0, 5.0]), np.array(values, dtype=float)
    curves = (Curve(AWKWARD, x, y), Curve("_band", x, y, "band", y + 1))
    surfaces = (Surface(AWKWARD, x, x[:2], np.column_stack([y, y])),)
    for content in ({"curves": curves}, {"surfaces": surfaces}):
        plot = Plot("p", "", "$\\frac$", "y", logarithmic=logarithmic, **content)
        assert imread(io.BytesIO(figures.png(plot))).std() > 0


def test_a_density_is_claimed_for_the_stored_kernel(made_run):
    value = Value(1.0, Bracket(0.5, 1.5), (0.0,))
    answer = DensityResult(grade="proved", confidence=1.0, values=(value,))
    case = replace(made_run.case, questions={"density": Density(kernel=None)})
    claim = page(replace(made_run, case=case), density=answer).splitlines()[4]
    assert "for the kernel as stored, divided by its mass" in claim


def test_advice_keeps_options_as_code_and_the_rest_as_text():
    html = MarkdownIt().renderInline(text.prose("Raise `--effort`, not `<b>` or *this*."))
    assert html == "Raise <code>--effort</code>, not `&lt;b&gt;` or *this*."
