"""The soundness benchmark: its deck is fixed, its oracles are right, and it can fail."""

import json
import math
import zlib
from collections import Counter
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from benchmarks import soundness
from benchmarks.harness import Options
from benchmarks.soundness import deck, finite, lines, trial
from benchmarks.soundness.dense import Dense, on_integers
from benchmarks.soundness.summary import summarise
from benchmarks.truths import Decay, exactly, never
from certify.results.values import Value


def first(count):
    return list(islice(deck.names(), count))


def inside(truth, value):
    assert truth.low <= value <= truth.high
    assert truth.low == math.inf or truth.high - truth.low < 1e-7


def test_the_deck_covers_every_family_at_once_and_is_mostly_nonlinear():
    assert {name.family for name in first(len(deck.ROUNDS[0]))} == set(deck.ROUNDS[0])
    assert {name.family for name in first(deck.SIZE)} == set(deck.FAMILIES)
    assert len(set(first(2 * deck.SIZE))) == 2 * deck.SIZE >= 4000
    for count in (300, deck.SIZE):
        assert sum(deck.FAMILIES[name.family].linear for name in first(count)) <= count / 4


def test_a_new_round_moves_no_case(monkeypatch):
    assert zlib.crc32(" ".join(map(str, first(2000))).encode()) == 2382112015
    before = first(deck.SIZE)
    monkeypatch.setattr(deck, "ROUNDS", (*deck.ROUNDS, {"new": 2, "table": 1}))
    after = first(deck.SIZE + 3)
    assert after[:-3] == before
    assert Counter(name.family for name in after[-3:]) == {"new": 2, "table": 1}


def test_dense_answers_for_two_states():
    a, b, stop = 0.2, 0.3, np.array([False, True])
    chain = Dense(np.array([[1 - a, a], [b, 1 - b]]))
    law = chain.stopping(stop, [0], [3], [0.5])
    inside(chain.passage(stop, [0])["passage.values.0"], 1 / a)
    inside(chain.passage(stop, [0], 0, 1, 0.5)["passage.values.0"], a / (1 + a))
    inside(law["passage.sd.0"], math.sqrt(1 - a) / a)
    inside(law["passage.within.0.0"], 1 - (1 - a) ** 3)
    inside(law["passage.quantiles.0.0"], 4)
    inside(chain.poisson(stop * 1.0, [0])["poisson.variance"], a * b * (2 - a - b) / (a + b) ** 3)
    assert chain.decay(0, on_integers).least(3) == pytest.approx(0.4 * 0.5**3)
    assert chain.decay(None).rate == pytest.approx(0.5)
    inside(Dense(np.eye(2)).passage(stop, [0])["passage.values.0"], math.inf)


def test_dense_answers_in_continuous_time():
    chain, stop = finite.births_and_deaths(np.array([2, 0]), np.array([0, 3])), np.arange(2) > 0
    law = chain.stopping(stop, [0], [], [0.5])
    inside(law["passage.sd.0"], 0.5)
    inside(law["passage.quantiles.0.0"], math.log(2) / 2)
    inside(chain.poisson(stop * 1.0, [0])["poisson.variance"], 2 * 2 * 3 / 5**3)
    assert chain.decay(0).most(0.5) == pytest.approx(0.4 * math.exp(-2.5))


def test_quadrature_gives_the_variance_of_an_autoregression():
    y, chain, at = lines.Line(0.5, 0, 1, 0, 1).grid(lines.NODES, [0, 1])
    found = chain.poisson(y, at)
    inside(found["poisson.variance"], 4)
    inside(found["poisson.values.1"], 2)


@pytest.mark.parametrize(
    ("truth", "claim"),
    [
        (exactly(Fraction(1, 3)), {"lower": 0.0, "upper": 1 / 3}),
        (exactly(math.inf), {"lower": None, "upper": 1e300}),
        (exactly(5), {"lower": None, "upper": None, "infinite": True}),
        (never(0.5), {"steps": 10**15}),
        (never(0.5), {"rate": 1 - 1e-12, "premultiplier": 1e9}),
        (Decay(lambda n: 0.5**n), {"steps": 6}),
        (Decay(lambda n: 0.0, most=lambda n: 0.5**n), {"longer_than": 7}),
    ],
)
def test_a_false_claim_is_found(truth, claim):
    assert truth.judge({"rate": None, "premultiplier": None, "steps": None} | claim, 0.01).false


@pytest.mark.parametrize("family", ["table", "ties", "epidemic", "exits", "independence"])
def test_a_case_is_true_and_confirmed(family, tmp_path):
    found = trial.run(deck.Name(family, 0), tmp_path)
    assert (found.crash, found.false, found.unlucky, found.check) == (None, [], [], "confirmed")
    assert found.claims and not list(tmp_path.iterdir())


def test_brackets_that_are_off_by_a_billionth_fail_the_benchmark(monkeypatch, tmp_path):
    def shifted(value, data=Value.data):
        return data(value) | {"upper": value.bracket.upper * (1 - 1e-9)}

    monkeypatch.setattr(Value, "data", shifted)
    (failure,) = summarise([trial.run(deck.Name("table", 1), tmp_path)]).failures
    assert "table-1 gets a false certificate" in failure
    assert (tmp_path / "table-1.toml").exists()


def test_sampled_claims_are_counted_against_their_budget():
    true = [trial.Trial("metropolis", k, risk=1e-3) for k in range(300)]
    false = [trial.Trial("metropolis", k, risk=1e-3, unlucky=["early"]) for k in range(5)]
    assert not summarise(true + false[:1]).failures
    assert summarise(true + false).failures


def test_a_rerun_skips_finished_cases_and_repeats_a_cut_one(monkeypatch, tmp_path):
    path, ran = tmp_path / "results.jsonl", []
    monkeypatch.setattr(trial, "run", lambda name, _: ran.append(name) or trial.Trial(*name))
    soundness.measure(Options(tmp_path, tmp_path, False, None, 3, path))
    path.write_text(path.read_text()[:-20])
    assert not soundness.measure(Options(tmp_path, tmp_path, False, None, 5, path)).failures
    assert ran == first(3) + first(5)[2:]
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 5


@pytest.mark.parametrize("text", ["notes", "notes\n", '{"a": 1}', '{"a": 1}\n'])
def test_a_file_of_something_else_is_left_alone(text, tmp_path):
    (path := tmp_path / "notes").write_text(text)
    assert soundness.measure(Options(tmp_path, tmp_path, False, None, 1, path)).failures
    assert path.read_text() == text
