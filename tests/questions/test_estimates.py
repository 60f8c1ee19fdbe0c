"""An estimate is within a few errors of the right value, or is withheld for a true reason."""

import json
import math

import numpy as np
import pytest
from chains import FROM_ZERO, LINE, NORMAL, UNIFORM, solve
from scipy import stats
from typer.testing import CliRunner

import certify
from benchmarks import estimates
from benchmarks.known import FAMILIES
from certify.cli import app
from certify.core.interval.box import Bracket
from certify.report import markdown
from certify.results.values import Estimate, Value
from certify.simulation.estimates import Doubt, bracketed, checked
from certify.simulation.samples import sample_mean, tail_index

HALF_LINE, MEAN = "x = [0, inf]", '[poisson]\nreward = "x"'


def estimated(folder, *tables, **settings):
    """The one answer of a case, with verification skipped."""
    state, noise, step, question = tables
    path = folder / "case.toml"
    path.write_text(f"[state]\n{state}\n[noise]\n{noise}\n[step]\n{step}\n{question}\n")
    (answer,) = certify.run(path, estimate=True, **settings).answers.values()
    return answer


def near(value, truth, error):
    assert abs(value.estimate - truth) <= 3 * value.error <= 3 * error * abs(truth)


@pytest.mark.parametrize("shape", [0.5, 1, 2, 3])
def test_the_tail_index_of_a_pareto_law(shape):
    values = stats.pareto(shape).rvs(200_000, random_state=0)
    assert tail_index(values) == pytest.approx(shape, rel=0.25)
    assert isinstance(sample_mean(values), Doubt) == (shape <= 1)


def test_an_event_that_was_never_seen_has_no_estimate():
    assert "only 0 of" in sample_mean(np.zeros(1000)).reason


def test_simulation_overrules_a_learned_value_however_sure_of_itself():
    simulated = Estimate(40_000.0, 900.0)
    assert checked(Estimate(0.335, 1e-9), simulated, can_stand=True) == simulated
    assert checked(Estimate(39_996.0, 1.0), simulated, can_stand=True).value == 39_996


def test_an_estimate_is_kept_inside_its_bracket():
    assert bracketed(Value(10.2, error=0.3), Bracket(9.0, 10.0)).estimate == 10
    assert bracketed(Value(-5.0, error=0.3), Bracket(1.0, 10.0)).estimate is None
    assert bracketed(Value(-5.0, error=0.3), Bracket(9.9, 10.1)).estimate == 10


@pytest.mark.parametrize(
    ("noise", "step"),
    [
        (NORMAL, 'x = "1 + (0.15 * Z * Z + 0.85) * x"'),
        ('S = "pareto(1.7, 1)"', 'x = "max(x + S - 6, 0)"'),
        (f'{UNIFORM}\nS = "pareto(1, 1)"', 'x = "x / 2 + u + 1e-7 * S"'),
    ],
    ids=["integrated GARCH", "service with no variance", "a tail that no simulation sees"],
)
def test_an_infinite_mean_has_no_estimate(tmp_path, noise, step):
    found = estimated(tmp_path, HALF_LINE, noise, step, MEAN, effort=0.3)
    assert (found.grade, found.mean.estimate, found.variance.estimate) == ("none", None, None)
    assert "may be infinite" in found.reason


def test_an_infinite_variance_is_withheld_and_the_mean_is_kept(tmp_path):
    step = 'x = "x / 2 + S"'
    found = estimated(tmp_path, HALF_LINE, 'S = "pareto(1.9, 1)"', step, MEAN, effort=0.2)
    near(found.mean, 2 * 1.9 / 0.9, 0.02)
    assert found.variance.estimate is None
    assert "may be infinite" in found.variance.withheld


def test_a_missing_estimate_fails_the_command(tmp_path):
    step, question = 'x = "u"', '[passage]\nuntil = "x < 0.5"\nreward = "C"\nat = [{ x = 1 }]'
    estimated(tmp_path, "x = [0, 1]", f'{UNIFORM}\nC = "pareto(0.9, 1)"', step, question)
    command = ["run", str(tmp_path / "case.toml"), "--out", str(tmp_path), "--estimate", "--json"]
    outcome = CliRunner().invoke(app, command)
    assert outcome.exit_code == 1
    assert "may be infinite" in json.loads(outcome.stdout)["passage"]["reason"]


def test_a_rare_shock_is_in_the_variance(tmp_path):
    noise, step = f'{UNIFORM}\nB = "bernoulli(2e-4)"', 'x = "x / 2 + u + 5000 * B"'
    found = estimated(tmp_path, HALF_LINE, noise, step, MEAN, effort=0.5)
    near(found.mean, 3, 0.03)
    near(found.variance, 4 * (1 / 12 + 5000 * 0.9998), 0.08)


def test_a_shock_too_rare_to_simulate_is_in_the_error(tmp_path):
    noise, step = f'{UNIFORM}\nB = "bernoulli(1e-10)"', 'x = "x / 2 + u + 1e10 * B"'
    found = estimated(tmp_path, HALF_LINE, noise, step, MEAN, effort=0.1)
    assert (found.mean.estimate, found.variance.estimate) == (None, None)


@pytest.mark.parametrize("seed", range(5, 9))
def test_the_probability_of_a_tail_is_not_taken_for_infinite(tmp_path, seed):
    """Most forced draws leave the indicator as it was. The stationary law is normal."""
    noise, step = f'{NORMAL}\nv = "normal(0, 0.05)"', 'x = "x / 2 + Z + v"'
    question = '[poisson]\nreward = "x > 1.5"'
    found = estimated(tmp_path, LINE, noise, step, question, effort=0.05, seed=seed)
    near(found.mean, stats.norm.sf(1.5, scale=math.sqrt(4 / 3 * 1.0025)), 0.01)
    assert found.variance.estimate is not None


def test_a_rare_draw_that_is_never_forgotten_withholds_a_bounded_mean(tmp_path):
    """In the long run x is nearly always above 2, but no simulation gets there."""
    noise = f'{UNIFORM}\nB = "bernoulli(1e-12)"'
    step = 'x = "where(x > 2, x - 1e-20, u) + 3 * B"'
    found = estimated(
        tmp_path, HALF_LINE, noise, step, '[poisson]\nreward = "x > 0.5"', effort=0.05
    )
    assert found.mean.estimate is None and "draws of B" in found.reason
    assert "infinite" not in found.reason


RICKER = 'x = "x * exp(0.8 * (1 - x / 500) + Z / 2)"'


def test_an_end_that_absorbs_and_is_never_reached_is_left_out(tmp_path):
    """The mean change in log x is 0, so the mean of x is 500."""
    run = solve(tmp_path, HALF_LINE, NORMAL, RICKER, f"{MEAN}\n[tuning]\neffort = 0.1")
    near(run.answers["poisson"].mean, 500, 0.01)
    bracket = run.answers["poisson"].mean.bracket  # it holds from every start
    assert bracket is None or bracket.lower <= 0 < 500 <= bracket.upper
    assert "every start but those with x = 0.0" in markdown.summary(run, "poisson")


@pytest.mark.parametrize(
    ("noise", "step", "at", "advice"),
    [
        (NORMAL, RICKER, "at = [{ x = 500 }, { x = 0 }]", "logarithm"),
        (UNIFORM, 'x = "(20 + 10 * u) * x * x / (0.001 + x * x)"', "", "closed classes"),
    ],
    ids=["the end is asked about", "the end attracts the states below 3e-5"],
)
def test_an_absorbing_end_that_matters_withholds_the_mean(tmp_path, noise, step, at, advice):
    found = estimated(tmp_path, HALF_LINE, noise, step, f"{MEAN}\n{at}", effort=0.05)
    assert found.mean.estimate is None and "depend on the start" in found.reason
    assert advice in found.advice


def test_an_overflow_far_away_leaves_the_estimate(tmp_path):
    step = 'x = "x + 0.8 * (1 - exp(x) / 500) + Z / 2"'
    found = solve(tmp_path, LINE, NORMAL, step, '[poisson]\nreward = "exp(x)"').answers["poisson"]
    near(found.mean, 500, 0.01)
    assert "far from where the chain settles" in found.reason


def test_a_long_gamblers_ruin(tmp_path):
    state, step = "x = { range = [0, 2000], integer = true }", 'x = "x + 2 * B - 1"'
    question = '[passage]\nuntil = "x == 0 or x == 2000"\nat = [{ x = 1000 }, { x = 1 }]'
    found = estimated(tmp_path, state, 'B = "bernoulli(0.5)"', step, question, effort=0.1)
    near(found.values[0], 1e6, 1e-4)
    near(found.values[1], 1999, 1e-4)


def test_a_discount_above_1_gives_no_negative_value(tmp_path):
    """The equation is solved by -5, but the series diverges."""
    question = '[passage]\nuntil = "x < 0.2"\ndiscount = 1.5\nat = [{ x = 1 }]'
    found = estimated(tmp_path, "x = [0, 1]", UNIFORM, 'x = "u"', question)
    assert (found.grade, found.values[0].estimate, found.function) == ("none", None, None)


def test_a_slow_direction_sets_the_rate(tmp_path):
    """The slope in x[0] is between 0.997 and 0.998, and that in the others is below 0.99."""
    step = 'x = "[0.9975, 0.985, 0.985, 0.985, 0.98] * x + 0.0005 * sin(x) + Z"'
    state, noise = "x = { size = 5, range = [-inf, inf] }", 'Z = "normal(0, 1, size=5)"'
    found = estimated(tmp_path, state, noise, step, FROM_ZERO, effort=0.2, width=4)
    assert 1 - found.estimated_rate == pytest.approx(0.0025, rel=0.03)


def test_the_distance_from_above_is_above_the_truth_when_the_pilot_ends_early(tmp_path):
    """The slow coordinate barely shows in y, so the pilot seems to settle. W is at least E x."""
    step = 'x = "0.9999 * x + 0.0001 * y"\ny = "Z"'
    question = "[convergence]\nstart = { x = 0.5, y = 0 }"
    found = estimated(tmp_path, f"{LINE}\ny = [-inf, inf]", NORMAL, step, question)
    (above,) = (c for c in found.plots[0].curves if "from above" in c.label)
    assert (above.y >= 0.97 * 0.5 * 0.9999**above.x - 0.001).all()
    assert found.estimated_steps == pytest.approx(math.log(50) / 1e-4, rel=0.1)


def test_estimated_steps_for_an_autoregression(tmp_path):
    """Copies with common noise are 0.9^n |10 - Y| apart, and Y is far below 10."""
    question = "[convergence]\nstart = { x = 10 }"
    found = solve(tmp_path, LINE, NORMAL, 'x = "0.9 * x + Z"', question).answers["convergence"]
    assert found.estimated_steps == math.ceil(math.log(1000) / -math.log(0.9)) <= found.steps
    assert found.estimated_rate == pytest.approx(0.9, abs=1e-9)


def test_the_papers_method_reports_its_own_network(cases):
    result = certify.run(cases / "gamblers_ruin.toml", method="paper", width=32, effort=0.1).passage
    for value, truth in zip(result.values, (9, 25), strict=True):
        assert value.estimate == pytest.approx(result(x=value.at[0]), rel=1e-5)
        assert abs(value.estimate - truth) <= 3 * value.error


def test_steps_of_a_tenth_get_no_estimate_and_a_certificate_that_checks(tmp_path):
    question = '[passage]\nuntil = "x <= 0 or x >= 0.6"\nat = [{ x = 0.3 }]\n[tuning]\neffort = 0.1'
    step = 'x = "x + 0.1 * (2 * B - 1)"'
    run = solve(tmp_path, "x = [-0.2, 0.8]", 'B = "bernoulli(0.5)"', step, question)
    (value,) = run.answers["passage"].values
    assert value.estimate is None and "rounding" in value.withheld
    assert value.bracket.lower <= 9 <= value.bracket.upper
    assert certify.check(run.certificate).outcome == "confirmed"


def test_an_exact_tie_is_no_rounding_error(tmp_path):
    """Stock runs out after 1 + Poisson(3) demands."""
    question = '[passage]\nuntil = "x <= 0"\nat = [{ x = 3 }]'
    step = 'x = "x - min(x, D)"'
    found = estimated(tmp_path, "x = [0, 3]", 'D = "exponential(rate=1)"', step, question)
    near(found.values[0], 4, 0.01)


def test_a_sampled_bound_that_had_to_be_raised_leaves_room_for_a_check(cases, monkeypatch):
    """The plan is centred 2% off the truth, so its lower end fails the run's own test."""
    from certify.questions.passage import simulations

    plan = simulations._plan
    monkeypatch.setattr(
        simulations, "_plan", lambda p, c, k, value, *rest: plan(p, c, k, 1.02 * value, *rest)
    )
    chain = certify.Chain(
        {"x": "max(x + S - A, 0)", "y": "S / (1 + S)"},
        {"x": (0, np.inf), "y": (0, 1)},
        {"S": "uniform(0, 1)", "A": "exponential(rate=0.5)"},
    )
    result = chain.passage("x <= 0", at={"x": 1, "y": 0}, effort=0.05)
    assert result.grade == "statistical"
    assert result.values[0].bracket.lower <= 2 <= result.values[0].bracket.upper
    assert {certify.check(result.certificate).outcome for _ in range(6)} == {"confirmed"}


def test_a_start_from_a_subset_is_confirmed(tmp_path):
    question = '[convergence]\nstart = { x = "subset(5, 2)" }'
    run = solve(tmp_path, "x = { size = 2, range = [0, 4] }", UNIFORM, 'x = "x / 2 + u"', question)
    assert 0.5 <= run.answers["convergence"].rate < 0.51
    assert certify.check(run.certificate).outcome == "confirmed"


def test_brackets_are_cut_to_the_range_of_what_is_earned(tmp_path):
    questions = f'{MEAN}\n[passage]\nuntil = "abs(x - 0.5) > 0.45"\nreward = 0\nfinal = "x > 0.5"'
    questions += "\nat = [{ x = 0.06 }, { x = 0.94 }]\n[tuning]\neffort = 0.02\ngrade = 'proved'"
    step = 'x = "clip(x + 0.2 * (u - 0.5), 0, 1)"'
    answers = solve(tmp_path, "x = [0, 1]", UNIFORM, step, questions).answers
    for value in (answers["poisson"].mean, *answers["passage"].values):
        assert 0 <= value.bracket.lower <= value.bracket.upper <= 1


@pytest.mark.parametrize(
    ("tables", "guess"),
    [
        (
            (
                HALF_LINE,
                f'{UNIFORM}\nB = "bernoulli(0.1)"',
                'x = "(1 - B) * x * x / 9 + u"',
                FROM_ZERO,
            ),
            "transient",
        ),
        ((LINE, NORMAL, 'x = "0.9999999 * x + Z"', MEAN), "no stationary law"),
        (("x = [0, 1]", UNIFORM, 'x = "clip(x + 0.001 * (u - 0.5), 0, 1)"', FROM_ZERO), "trapped"),
        ((HALF_LINE, 'G = "gamma(5, rate=1)"', 'x = "x / 2 + 1 / G"', FROM_ZERO), "heavy"),
        ((HALF_LINE, 'G = "gamma(5, rate=1)"', 'x = "x / 2 + 1 / G"', MEAN), "--effort"),
    ],
)
def test_a_reason_holds_no_guess(tmp_path, tables, guess):
    run = solve(tmp_path, *tables)
    (name,) = run.answers
    assert guess not in markdown.summary(run, name)


def test_a_given_kernel_is_named_in_the_headline(tmp_path):
    question = '[density]\nkernel = "2 * next_x"\nat = [{ x = 0.5 }]'
    run = solve(tmp_path, "x = [0, 1]", UNIFORM, 'x = "u"', question)
    assert "in place of the step" in markdown.summary(run, "density").splitlines()[0]
    near(run.answers["density"].values[0], 1, 0.01)


def test_a_library_function_that_cannot_be_traced_is_named():
    from scipy.special import betaln

    chain = certify.Chain(lambda x: x - betaln(-x[0], -x[1]), {"x": {"size": 2, "range": (-9, 0)}})
    with pytest.raises(certify.InputError, match="betaln") as refusal:
        chain.case(poisson={"reward": "x[0]"})
    assert "branch" not in str(refusal.value)


@pytest.mark.parametrize("family", FAMILIES)
def test_estimates_of_random_chains_are_within_their_errors(family):
    for trial in estimates.trials(family, seed=1000):
        assert trial.right or trial.estimate is None, trial
