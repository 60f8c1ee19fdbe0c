"""Mixing times and means from boxes, and estimates from coupled copies, against closed forms."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import certify
from certify.core import runtime
from certify.questions.run import answer, outlook
from tests.chains import holds, solve

CUBE = """
[state]
s = { size = 30, range = [0, 1], integer = true }
[params]
sites = %s
[noise]
i = "integers(30)"
B = "bernoulli(0.5)"
[step]
s = "where(sites == i, B, s)"
[mixing]
[poisson]
reward = "sum(s)"
precision = 0.05
""" % list(range(30))  # noqa: UP031


def case_of(folder, text):
    (folder / "case.toml").write_text(text)
    return certify.load_case(folder / "case.toml")


def elsewhere(function, items):
    """A mapper that copies its work, as a cluster does."""
    return [pickle.loads(pickle.dumps(function))(item) for item in items]


def servers(count, top, question):
    """Independent infinite-server stations, each with a Poisson(2) stationary law."""
    state = "".join(f"q{k} = {{ range = [0, {top}], integer = true }}\n" for k in range(count))
    events = "".join(
        f'in{k} = {{ rate = "2 * (q{k} < {top})", q{k} = "q{k} + 1" }}\n'
        f'out{k} = {{ rate = "q{k}", q{k} = "q{k} - 1" }}\n'
        for k in range(count)
    )
    return f"[state]\n{state}[events]\n{events}{question}\n"


@pytest.fixture
def unlisted(monkeypatch):
    """From a start, the matrix engine takes seconds to find that there are too many states."""
    monkeypatch.setattr("certify.questions.run._listable", lambda *_: False)


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return answer(case_of(tmp_path_factory.mktemp("cube"), CUBE))


def test_the_cube_mixes_once_every_site_is_refreshed(cube):
    fresh, apart = np.eye(31)[0], []  # the law of the number of sites that have been refreshed
    for _ in range(2000):
        apart.append(1 - fresh[-1])
        more = fresh * (1 - np.arange(31) / 30)
        fresh = fresh - more + np.roll(more, 1)
    found, apart = cube.answers["mixing"], np.array(apart)
    least = int(np.argmax(apart <= 0.01))
    assert found.grade == "statistical" and least <= found.steps <= 1.3 * least
    assert abs(found.estimated_steps - least) < 0.1 * least
    assert (apart[:600] <= found.premultiplier * found.rate ** np.arange(600)).all()


def test_the_mean_on_the_cube(cube):
    found = cube.answers["poisson"]
    holds(found.mean, 15, width=0.05, error=0.02)
    assert found.precision_met and found.variance.estimate == pytest.approx(7.5 * 59, rel=0.1)


def test_a_check_confirms_the_claims_and_no_stronger_ones(cube):
    assert certify.check(cube.certificate).outcome == "confirmed"
    changes = [
        ("mixing", {"horizon": 150, "steps": 150}),
        ("mixing", {"steps": cube.certificate["mixing"]["steps"] - 1}),
        ("mixing", {"horizon": 300.5}),
        ("mixing", {"longer_than": 5}),
        ("poisson", {"mean": {"lower": 15.1, "upper": 16.0}}),
        ("poisson", {"burn_in": 0, "readings": 1}),
    ]
    for name, change in changes:
        other = "poisson" if name == "mixing" else "mixing"
        changed = copy.deepcopy(cube.certificate) | {other: None}
        changed["ledger"] = changed["ledger"][: 1 + (name == "poisson")]
        changed[name] |= change
        verdict = certify.check(changed, replay=True)
        assert verdict.outcome != "confirmed" and "ledger" not in verdict.findings[0], change


def test_events_from_a_start_to_a_small_tolerance(tmp_path, unlisted):
    start = ", ".join(f"q{k} = 0" for k in range(7))
    text = servers(7, 12, f"[mixing]\nstart = {{ {start} }}\ntolerance = 1e-5")
    case = case_of(tmp_path, text + "[tuning]\neffort = 0.05\n")
    with runtime.using(blocks=elsewhere):
        found = answer(case).answers["mixing"]
    # The total is Poisson at every time, but for the truncation, and is a sufficient statistic.
    laws = [stats.poisson.pmf(np.arange(80), 14 * m) for m in (1, -np.expm1(-found.steps))]
    assert found.certified and np.abs(laws[0] - laws[1]).sum() / 2 <= 1e-5 and found.steps < 60


def test_boxes_that_only_shrink_bracket_a_mean_on_any_workers(tmp_path):
    def run(mapper):
        with runtime.using(blocks=mapper):
            noise, asked = 'Z = "uniform(0, 1, size=6)"', '[poisson]\nreward = "x @ x"'
            state = "x = { size = 6, range = [0, 1] }"
            return solve(tmp_path, state, noise, 'x = "(x + Z) / 2"', asked + "\nprecision = 0.03")

    one, two = run(runtime.threads(2)), run(elsewhere)
    found = one.answers["poisson"]
    holds(found.mean, 6 * (1 / 4 + 1 / 36), width=0.03, error=0.01)
    assert found.stationary and not found.unique and one.certificate == two.certificate


def test_an_unbounded_network_gets_an_estimate(tmp_path, unlisted):
    text = servers(2, "inf", "[mixing]\nstart = { q0 = 0, q1 = 0 }").replace(" * (q0 < inf)", "")
    case = case_of(tmp_path, text.replace(" * (q1 < inf)", "") + "[tuning]\neffort = 0.1\n")
    assert "estimate at most" in outlook(case)["mixing"]
    found = answer(case).answers["mixing"]
    # The copies have met once the four jobs, on average, of the stationary one have left.
    assert found.grade == "estimate" and found.steps is None and "bounded rates" in found.reason
    assert found.estimated_steps == pytest.approx(np.log(400), rel=0.2)


@pytest.mark.parametrize(
    ("state", "noise", "step", "words"),
    [
        ("x = [0, 1]", 'B = "bernoulli(0.5)"', 'x = "(x + B) / 2"', "do not meet exactly"),
        (
            "x = { range = [0, inf], integer = true }",  # its period is 2
            'B = "bernoulli(0.2)"',
            'x = "abs(x + 2 * B - 1)"',
            "had not met",
        ),
        (
            "x = [-inf, inf]",
            'Z = "normal(0, 1)"\nU = "uniform(0, 1)"',
            'x = "where(log(U) < -Z * (x + Z / 2), x + Z, x)"',
            "`[sampler]`",
        ),
    ],
)
def test_copies_that_do_not_meet_give_no_estimate(tmp_path, unlisted, state, noise, step, words):
    asked = "[mixing]\nstart = { x = 0 }\n[tuning]\neffort = 0.03"
    found = solve(tmp_path, state, noise, step, asked).answers["mixing"]
    assert found.grade == "none" and found.estimated_steps is None
    assert words in f"{found.reason} {found.advice}"
