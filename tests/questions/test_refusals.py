"""Chains that must get no certificate, each for its own reason."""

import pytest
from chains import FROM_ZERO, LINE, NORMAL, UNIFORM, solve

from certify import InputError, load_case
from certify.questions.run import answer
from certify.report import write

TWO_CLASSES = 'x = "x / 2 + where(x < 0.5, 0.1 * u, 0.4 + 0.1 * u)"'
WELL = '''x = """x + (0.5 * (0.2 - x) + 0.1 * u) * min(1, max(abs(x - 0.9) - 2e-5, 0) / 3e-5)
- 0.5 * (x - 0.9) * max(0, 1 - abs(x - 0.9) / 5e-5)"""'''
REFUSED = {
    "can jump": ("x = [0, 1]", UNIFORM, TWO_CLASSES),
    "pole": ("x = [-1, 1]", UNIFORM, 'x = "0.1 * clip(0.001 / x, -0.5, 0.5) + 0.1 * u"'),
    "KV < V near x = 0.89": ("x = [0, 1]", UNIFORM, WELL),
    "rare draws": (
        "x = [-1, 1]",
        'B = "bernoulli(1e-6)"',
        'x = "clip(where(B, 2e6, 0.5) * x, -1, 1)"',
    ),
    "paths from far states": (LINE, NORMAL, 'x = "x - 0.1 * x ** 3 + 0.45 * Z"'),
    "spreading out": (LINE, NORMAL, 'x = "x + Z"'),
    "distance may be infinite": (LINE, 'Z = "student_t(1)"', 'x = "0.5 * x + Z"'),
    "integer": (
        "x = { range = [0, inf], integer = true }",
        'B = "bernoulli(0.3)"',
        'x = "(x + 1) * B"',
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_no_rate_is_certified_or_estimated(tmp_path, reason):
    run = solve(tmp_path, *REFUSED[reason])
    found = run.answers["convergence"]
    assert reason in found.reason
    assert (found.grade, found.bounds, found.estimated_rate, run.certificate) == (
        "none",
        (),
        None,
        None,
    )


def test_leaving_the_box_from_a_sliver_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="leaves its declared domain"):
        solve(
            tmp_path,
            "x = [0, 1]",
            UNIFORM,
            'x = "0.5 * x + 0.4 * u + 2000 * max(x + u - 1.9999, 0)"',
        )


def test_leaving_the_box_by_rounding_is_not(tmp_path):
    run = solve(tmp_path, "x = [0, 1]", UNIFORM, 'x = "0.9 * x + 0.1 * u"', "[convergence]")
    found = run.answers["convergence"]
    assert found.grade == "proved"
    assert 0.9 <= found.rate < 0.9001
    assert found.premultiplier >= 0.5  # the distance from the start 0 to a law of mean 1/2


def test_an_overloaded_queue_gets_nothing(cases):
    run = answer(load_case(cases / "mm1_queue.toml", {"rho": "1.05"}))
    assert run.certificate is None
    assert all("keep drifting" in found.reason for found in run.answers.values())


def test_a_random_walk_has_no_stationary_mean(tmp_path):
    run = solve(tmp_path, LINE, NORMAL, 'x = "x + Z"', '[poisson]\nreward = "1"\nat = [{ x = 0 }]')
    report, certificate = write(run, tmp_path / "out")
    assert certificate is None
    assert "stationary mean" not in report.read_text().lower()


def test_two_closed_classes_get_no_estimate(tmp_path):
    questions = '[poisson]\nreward = "x"\nat = [{ x = 0 }]\n'
    questions += '[passage]\nuntil = "x < 0.1"\nfinal = "7"\nat = [{ x = 0.9 }, { x = 0 }]'
    answers = solve(tmp_path, "x = [0, 1]", UNIFORM, TWO_CLASSES, questions).answers
    mean, (trapped, stopped) = answers["poisson"].mean, answers["passage"].values
    assert mean.estimate is None
    assert mean.bracket.lower <= 0.1 and mean.bracket.upper >= 0.9
    assert (trapped.estimate, trapped.bracket, stopped.estimate) == (None, None, 7)


def test_a_small_trap_discredits_a_hitting_time(tmp_path):
    step = 'x = "where(x > 0.99, x, u)"'
    question = '[passage]\nuntil = "x < 0.2"\nat = [{ x = 0.5 }]\n[tuning]\neffort = 0.1'
    found = solve(tmp_path, "x = [0, 1]", UNIFORM, step, question).answers["passage"]
    assert found.grade == "none"
    assert "may be infinite" in found.reason


def test_a_heavy_tail_has_no_geometric_rate(tmp_path):
    noise, step = 'S = "pareto(5, 1)"', 'x = "max(x + S - 2.5, 0)"'
    found = solve(tmp_path, "x = [0, inf]", noise, step, FROM_ZERO).answers["convergence"]
    assert found.grade == "none"
    assert "orders" in found.advice
