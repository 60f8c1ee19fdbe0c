"""`[mixing]` for samplers. `python -m benchmarks burn_in` is the long form."""

import copy
import math
import pickle

import numpy as np
import pytest

import certify
from benchmarks import burn_in
from certify.core import runtime
from certify.core.engines import Draws
from certify.core.engines.pairs.parts import split
from certify.core.engines.pairs.paths import Meetings, Start, coupling_of
from certify.core.engines.pairs.regeneration import Regeneration
from certify.core.engines.pairs.target import Stationary
from certify.core.engines.pairs.trials import Trials
from certify.report.headline import headline

LINE = (-math.inf, math.inf)
SPIKE = "logsumexp([-x ** 2 / 2, log(100) - (100 * (x - 30)) ** 2 / 2])"
# Half of the proposals are accepted, and are then stationary: the distance at n is 2^-n.
HALVING = {
    "log_density": "0 * x",
    "x": (0, 1),
    "method": "independence",
    "proposal": "uniform(0, 2)",
}


def sampler(log_density="-x ** 2 / 2", x=LINE, method="random_walk", **keys):
    keys = keys or {"proposal": "normal(0, 1)"}
    return certify.Sampler(log_density, state={"x": x}, method=method, **keys)


@pytest.mark.parametrize("seed", [1, 8, 15, 18])
def test_the_steps_lie_between_those_of_a_grid_and_twice_them(seed, monkeypatch):
    monkeypatch.setattr(burn_in, "_CELLS", 800)
    _, right, certified = burn_in.compare(seed)
    assert right <= certified <= 2 * right


def test_hamiltonian_steps_on_a_normal_target():
    """Few proposals are rejected, so the mean falls about as 4 cos(0.8)^n."""
    found = sampler(method="hmc", step_size=0.2, leapfrog=4).mixing({"x": 4}, 0.05, effort=0.1)
    right = math.log(0.05 * math.sqrt(2 * math.pi) / 4) / math.log(math.cos(0.8))
    assert right <= found.steps <= 4 * right
    assert certify.check(found.certificate).outcome == "confirmed"


def test_a_posterior_is_certified_from_a_random_start():
    found = burn_in.posterior(5, 60).mixing({"x": "normal(0, 0.3, size=5)"}, 0.1, effort=0.1)
    assert found.grade == "statistical" and found.estimated_steps / 2 < found.steps < 200
    assert certify.check(found.certificate, replay=True).outcome == "confirmed"


def test_from_every_start_an_independence_sampler_gets_its_rate():
    """The rate is 1 - 1 / max(target / proposal), which is 1 / 2 here."""
    found = sampler(method="independence", proposal="normal(0, 2)").mixing()
    assert 0.5 <= found.rate < 0.53 and found.premultiplier == 1 and found.steps in (7, 8)
    assert certify.check(found.certificate).outcome == "confirmed"


def test_from_every_start_a_walk_on_a_bounded_range_gets_a_rate():
    """Every state proposes a point of [0, 1] with the density 1 / 4."""
    found = sampler("0 * x", (0, 1), proposal="uniform(-2, 2)").mixing()
    assert 0.75 <= found.rate < 0.77


@pytest.mark.parametrize(
    ("keys", "start", "reason"),
    [
        ({}, None, "no number of steps will do"),
        ({"method": "mala", "step_size": 0.5}, None, "from every start"),
        (
            {"method": "independence", "proposal": "normal(0, 0.5)"},
            None,
            "not proved to be bounded",
        ),
        ({"x": (0, 9), "proposal": "uniform(-1, 1)"}, None, "too few"),
        ({"proposal": "choice([-1, 1], [0.5, 0.5])"}, {"x": 0}, "always 1"),
        ({"log_density": "-log(1 + abs(x))"}, {"x": 0}, "mass is not proved to be finite"),
    ],
)
def test_true_reasons(keys, start, reason, monkeypatch):
    monkeypatch.setattr("certify.questions.mixing.pairs.tuning.LONGEST_LAG", 256)
    found = sampler(**keys).mixing(start, effort=0.01)
    assert reason in found.reason and found.grade == "none" and found.estimated_steps is None


def test_without_an_envelope_there_is_an_estimate_with_its_limit():
    found = sampler("-9 * log(1 + sum(x ** 2) / 12)", {"size": 6, "range": LINE}).mixing(
        {"x": 0}, 0.1
    )
    assert found.grade == "estimate" and found.steps is None and 10 < found.estimated_steps < 200
    assert "cannot see a mode" in found.remark and found.certificate is None


def test_a_mode_that_no_run_visits_is_found_and_the_chain_has_not_mixed(monkeypatch):
    monkeypatch.setattr("certify.questions.mixing.pairs.tuning.PATIENCE", 128)
    case = sampler(SPIKE).case(mixing={"start": {"x": 0}})
    found = certify.run(case).mixing
    assert (found.grade, found.steps, found.estimated_steps) == ("none", None, None)
    assert (
        found.longer_than >= 128 and 29.9 < found.unreached.low < 30 < found.unreached.high < 30.1
    )
    assert 0.45 < found.unreached.mass <= 0.5
    assert "has not mixed" in headline(case, "mixing", found).claim
    assert certify.check(found.certificate).outcome == "confirmed"
    for key, value in (("longer_than", 10**6), ("steps", 100)):
        changed = copy.deepcopy(found.certificate)
        changed["mixing"][key] = value
        assert certify.check(changed).outcome != "confirmed"


@pytest.fixture(scope="module")
def certificate():
    return sampler(method="mala", step_size=0.5).mixing({"x": 5}, effort=0.01).certificate


@pytest.mark.parametrize(
    "change",
    [
        lambda section: section.update(steps=6),
        lambda section: (
            section.update(steps=6) or section["argument"]["steps"]["proof"].update(bounds=[6.0])
        ),
        lambda section: section.update(tolerance=1e-4),
        lambda section: section.update(start=None),
        lambda section: section.update(bounds=[{"rate": 0.5, "premultiplier": 9.0}]),
        lambda section: section.update(domain=[[-9.0, None]]),
        lambda section: section["sampler"].update(step_sizes=[0.25]),
        lambda section: section["sampler"].update(target=section["sampler"]["force"][0]),
        lambda section: section["argument"]["steps"]["proof"].update(method="partition"),
    ],
)
def test_a_changed_certificate_is_not_confirmed(certificate, change):
    changed = copy.deepcopy(certificate)
    change(changed["mixing"])
    assert certify.check(changed, replay=True).outcome != "confirmed"


def test_blocks_give_the_same_counts_on_any_workers():
    def copied(function, items):
        return [pickle.loads(pickle.dumps(function))(item) for item in items]

    case = burn_in.posterior(2, 200, "mala").case(mixing={"start": {"x": 0}})
    chain, found = case.chain, []
    stationary = Stationary(chain, split(chain, chain.sampler.target), {}, 0.1)
    start = Start(chain, case.questions["mixing"])
    trial = Meetings(coupling_of(chain, 0.0), start, stationary, 0.1, 50)
    for blocks in (runtime.threads(2), copied):
        with runtime.using(blocks=blocks):
            (engine := Trials(trial, 200, 3)).confirm(np.zeros(1), Draws((0,), 0.01), True)
        found.append(engine.counts)
    assert (found[0] == found[1]).all()


def test_a_claim_that_is_just_false_passes_within_its_budget(monkeypatch):
    """The distance after 2 steps is 1 / 4, and the true rate is 1 / 2."""
    monkeypatch.setattr(Trials, "growth", (1, 2, 4, 8))
    case, risk, seeds = sampler(**HALVING).case(mixing={"start": {"x": 0.5}}), 0.4, range(100)
    chain, tolerance = case.chain, math.nextafter(0.25, 0)
    parts, start = split(chain, chain.sampler.target), Start(chain, case.questions["mixing"])
    pairs = Meetings(
        coupling_of(chain, 0.0), start, Stationary(chain, parts, {}, 0.1), tolerance, 3
    )

    def passes(trial, stated, seed):
        found = Trials(trial, 200, 1).confirm(np.array([stated]), Draws((seed,), risk), False)
        return found.state is None

    with runtime.using(blocks=runtime.threads(1)):
        for trial, false, true in (
            (pairs, 2, 3),
            (Regeneration(chain, parts, {}), 0.5 - 1e-9, 0.6),
        ):
            assert 0 < sum(passes(trial, false, seed) for seed in seeds) <= risk * len(seeds)
            assert all(passes(trial, true, seed) for seed in range(10))
