"""The checker: honest certificates are confirmed, and no edit makes it confirm a false claim."""

import copy
import functools
import json
import operator
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import certify
from certify.cli import app
from certify.core import InputError
from certify.core.certificate.format import dumps
from certify.core.evidence.model import Reader, StoredModel
from certify.core.evidence.rows import Writer

CONFIRMED, REFUTED, INCONCLUSIVE = "confirmed", "refuted", "inconclusive"


def proof(*bounds, method="partition", level=10, cover=None):
    return {"method": method, "cover": cover or [-200 - level], "bounds": list(bounds)}


def witness(values, knots=(), tail=(), exponential=False):
    return {"knots": list(knots), "values": values, "tail": list(tail), "exponential": exponential}


def written(ends, noise, nodes, step, charges=0, tables=(), integer=False, **section):
    """A certificate in one dimension, written from docs/certificate-format.md."""
    ((name, fields),) = section.items()
    law, *parameters = noise
    return {
        "format": "markov-certify",
        "version": 1,
        "title": "",
        "confidence": 0.99,
        "seed": 0,
        "ledger": [{"statement": "", "probability": 0.009 / charges} for _ in range(charges)],
        "model": {
            "axes": [{"name": "x", "range": ends, "integer": integer}],
            "noise": [{"name": "z", "law": law, "parameters": parameters, "subset": None}],
            "tables": list(tables),
            "nodes": [["state", 0], ["noise", 0], *nodes],
            "step": [step],
        },
        name: {"grade": "statistical" if charges else "proved", "domain": [list(ends)], **fields},
    }


def random_slope():
    """x' = a x + 1/4, with a = 1/4 or 3/4 read from a table. From 0, W = 2^-n / 2 exactly."""
    drift = {
        "witness": witness([0.0], exponential=True),
        "proof": proof(0.6, -0.4, method="sampling"),
    }
    item = {"norm": {"kind": "l2"}, "drift": drift, "length": proof(0.26)}
    nodes = [["lookup", 1, 0], ["mul", 2, 0], ["const", 0.25], ["add", 3, 4], ["const", 0.0]]
    section = {
        "start": [6],
        "start_noise": [],
        "tolerance": 0.01,
        "orders": [],
        "geometric": [item],
        "link_norm": None,
        "links": [],
        "bounds": [{"rate": 0.6, "premultiplier": 0.66}],
        "steps": 9,
    }
    return written([0.0, 1.0], ("integers", 2), nodes, 5, 2, [[0.25, 0.75]], convergence=section)


def halving_links():
    """x' = (x + z) / 2, with V_1 = V_2 = 1. From 0, W = 2^-n / 2 exactly."""
    link = {"drift": {"witness": witness([1.0]), "proof": proof(-0.499)}, "length": None}
    section = {
        "start": [5],
        "start_noise": [],
        "tolerance": 0.01,
        "orders": [2],
        "geometric": [],
        "link_norm": {"kind": "l1"},
        "links": [link, {**copy.deepcopy(link), "length": proof(0.26)}],
        "polynomial": [{"order": 2, "constant": 1.05}],
    }
    nodes = [["add", 0, 1], ["const", 2.0], ["div", 2, 3], ["const", 0.0]]
    return written([0.0, 1.0], ("bernoulli", 0.5), nodes, 4, convergence=section)


def halving_mean():
    """The same chain's stationary mean is 1/2, and v = 2x solves Poisson's equation."""
    residual = {
        "witness": witness([0.0, 2.0], [[0.0, 1.0]]),
        "proof": proof(0.51, -0.49, cover=[0] * 63 + [-220] * 64),
        "sides": ["upper", "lower"],
    }
    section = {
        "reward": 0,
        "residuals": [residual],
        "foster": None,
        "mean": {"lower": 0.49, "upper": 0.51},
        "stationary": True,
    }
    nodes = [["add", 0, 1], ["const", 2.0], ["div", 2, 3]]
    return written([0.0, 1.0], ("bernoulli", 0.5), nodes, 4, poisson=section)


def first_head():
    """Tosses of a fair coin until the first head: 2 on average."""
    two = witness([2.0])
    paths = {"index": 0, "steps": 8, "blocks": 1, "proof": proof(2.08, -1.92, method="sampling")}
    section = {
        "until": 4,
        "reward": 2,
        "final": 3,
        "discount": 2,
        "at": [[0.0]],
        "lyapunov": {"witness": two, "proof": proof(-0.99)},
        "residuals": [
            {"witness": dict(two), "proof": proof(0.1, 0.1), "sides": ["upper", "lower"]}
        ],
        "simulations": [paths],
        "values": [{"lower": 1.92, "upper": 2.08}],
    }
    nodes = [["const", 1.0], ["const", 0.0], ["eq", 0, 2]]
    return written([0.0, 1.0], ("bernoulli", 0.5), nodes, 1, 2, integer=True, passage=section)


WRITTEN = [random_slope, halving_links, halving_mean, first_head]


def edited(certificate, changes):
    """A copy with new values at some paths, such as "model.nodes.3"."""
    certificate = copy.deepcopy(certificate)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
        functools.reduce(operator.getitem, parents, certificate)[last] = value
    return certificate


def issued(cases, name, question, **options):
    case = certify.load_case(cases / f"{name}.toml")
    run = certify.run(replace(case, questions={question: case.questions[question]}), **options)
    return json.loads(dumps(run.certificate))


@pytest.fixture(scope="module")
def walk(cases):
    return issued(cases, "regulated_walk", "convergence", effort=0.1)


@pytest.mark.parametrize("replay", [False, True])
@pytest.mark.parametrize("write", WRITTEN)
def test_a_certificate_written_from_the_specification_is_confirmed(write, replay):
    verdict = certify.check(write(), replay)
    assert verdict.outcome == CONFIRMED, verdict.findings
    assert verdict.confidence == (0.99 if write()["ledger"] else 1)


def test_the_example_in_the_specification_is_confirmed(cases):
    page = (cases.parent / "docs" / "certificate-format.md").read_text()
    example = json.loads(page.split("```json")[1].split("```")[0])
    assert certify.check(example).outcome == CONFIRMED


@pytest.mark.parametrize(
    ("name", "question", "grade"),
    [
        ("bernoulli_poisson", "convergence", "proved"),
        ("bernoulli_poisson", "convergence", "statistical"),
        ("bernoulli_poisson", "poisson", "proved"),
        ("gamblers_ruin", "passage", "proved"),
    ],
)
def test_an_issued_certificate_is_confirmed_fresh_and_replayed(cases, name, question, grade):
    certificate = issued(cases, name, question, grade=grade, effort=0.1)
    assert certificate[question]["grade"] == grade
    assert certify.check(certificate).outcome == CONFIRMED
    assert certify.check(certificate, replay=True).outcome == CONFIRMED


def test_a_learned_witness_is_confirmed_and_no_other_will_do(walk):
    assert certify.check(walk).outcome == CONFIRMED
    drift = "convergence.geometric.0.drift"
    values = walk["convergence"]["geometric"][0]["drift"]["witness"]["values"]
    bent = [value - (k == len(values) // 2) for k, value in enumerate(values)]
    for changes in (
        {f"{drift}.witness.values": [0.0] * len(values)},
        {f"{drift}.witness.values": bent},
        {f"{drift}.proof.cover": [-205]},
        {f"{drift}.proof.bounds.0": 0.87, "convergence.bounds.0.rate": 0.87},  # truly 0.8783
    ):
        assert certify.check(edited(walk, changes)).outcome != CONFIRMED


ITEM, LINK = "convergence.geometric.0", "convergence.links.1"
RATE, FACTOR = "convergence.bounds.0.rate", "convergence.bounds.0.premultiplier"
SINGULAR = {"kind": "l2", "basis": [[0.0]], "inverse": [[1.0]]}
SHRUNK = {"kind": "l2", "basis": [[1e-3]], "inverse": [[1e-3]]}
EDITS = {
    random_slope: [
        ({RATE: 0.49}, INCONCLUSIVE),
        ({RATE: 0.4, f"{ITEM}.drift.proof.bounds.0": 0.4}, REFUTED),
        ({FACTOR: 0.49}, INCONCLUSIVE),
        ({FACTOR: 0.49, f"{ITEM}.length.bounds": [0.1]}, REFUTED),
        ({FACTOR: 0.49, f"{ITEM}.drift.proof.bounds.1": -0.9}, REFUTED),
        ({FACTOR: 0.49, f"{ITEM}.norm": SHRUNK}, INCONCLUSIVE),
        ({f"{ITEM}.norm": SINGULAR}, INCONCLUSIVE),
        ({"convergence.steps": 5}, INCONCLUSIVE),
        ({"convergence.tolerance": 1e-4}, INCONCLUSIVE),
        ({"convergence.grade": "proved"}, INCONCLUSIVE),
        ({"convergence.start": None}, INCONCLUSIVE),
        ({"convergence.domain": [[0.0, 0.0]]}, INCONCLUSIVE),
        ({"convergence.bounds": [], "convergence.steps": None}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": []}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": [0, -210]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": [-210, -210]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": [1, -210, -210]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": [-200]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.cover": [-260]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.proof.bounds": [0.6]}, INCONCLUSIVE),
        ({f"{ITEM}.drift.witness": witness([-1.0])}, INCONCLUSIVE),
        ({f"{ITEM}.drift.witness": witness([0.0], tail=[-1.0], exponential=True)}, INCONCLUSIVE),
        ({"model.tables.0.0": 0.75}, REFUTED),
        ({"model.tables.0.1": 1.5}, REFUTED),
        ({"model.nodes.2": ["const", 0.7]}, REFUTED),
        ({"model.nodes.6": ["const", 2.0]}, INCONCLUSIVE),
        ({"model.noise.0.parameters": [3]}, INCONCLUSIVE),
        ({"ledger": []}, INCONCLUSIVE),
        ({"ledger.0.probability": 0.5}, INCONCLUSIVE),
        ({"confidence": 0.9999}, INCONCLUSIVE),
    ],
    halving_links: [
        ({"convergence.polynomial.0.constant": 0.4}, INCONCLUSIVE),
        ({"convergence.polynomial.0.order": 3}, INCONCLUSIVE),
        ({f"{LINK}.drift.proof.bounds": [-0.6]}, REFUTED),
        ({f"{LINK}.drift.proof.bounds": [0.5]}, INCONCLUSIVE),
        ({f"{LINK}.drift.witness.values": [0.1]}, REFUTED),
        ({f"{LINK}.length": None}, INCONCLUSIVE),
    ],
    halving_mean: [
        ({"poisson.mean.upper": 0.495}, INCONCLUSIVE),
        ({"poisson.mean.lower": 0.505, "poisson.residuals.0.proof.bounds.1": -0.505}, REFUTED),
        ({"poisson.residuals.0.sides": ["upper", "upper"]}, REFUTED),
        ({"poisson.residuals.0.witness.tail": [1.0]}, INCONCLUSIVE),
        ({"poisson.domain": [[0.0, None]]}, REFUTED),
        ({"poisson.reward": 3}, REFUTED),
        ({"model.noise.0.parameters": [0.6]}, REFUTED),
    ],
    first_head: [
        ({"passage.values.0.upper": 1.99}, INCONCLUSIVE),
        ({"passage.values.0.upper": 1.93, "passage.simulations.0.proof.bounds.0": 1.93}, REFUTED),
        ({"passage.at": [[1.0]]}, REFUTED),
        ({"passage.simulations": [], "ledger": []}, INCONCLUSIVE),
        ({"passage.simulations.0.index": 1}, INCONCLUSIVE),
        ({"passage.simulations.0.proof.method": "partition"}, INCONCLUSIVE),
        ({"passage.lyapunov.proof.bounds": [1.0]}, INCONCLUSIVE),
        ({"passage.until": 3}, REFUTED),
        ({"passage.final": 2}, REFUTED),
    ],
}


@pytest.mark.parametrize(
    ("write", "changes", "outcome"), [(w, *edit) for w, edits in EDITS.items() for edit in edits]
)
def test_an_edit_that_breaks_the_claim_is_rejected(write, changes, outcome):
    verdict = certify.check(edited(write(), changes), replay=True)
    assert verdict.outcome == outcome, verdict.findings


def test_a_ledger_cannot_state_less_risk_than_the_tests_take():
    """Within 0.005 of the true rate, the maps that the cover asks for allow 1e-3 but not 1e-99."""
    close = edited(random_slope(), {f"{ITEM}.drift.proof.bounds.0": 0.51})
    assert certify.check(close, replay=True).outcome == CONFIRMED
    understated = edited(close, {"ledger.0.probability": 1e-99})
    assert certify.check(understated, replay=True).outcome == INCONCLUSIVE


def test_a_fresh_check_keeps_its_own_confidence():
    assert certify.check(edited(random_slope(), {"confidence": 0.01})).confidence == 0.99


def test_a_target_that_is_undefined_somewhere_is_rejected():
    certificate = first_head()
    certificate["model"]["nodes"] += [["log", 0], ["lt", 5, 3], ["min", 6, 3], ["max", 4, 7]]
    verdict = certify.check(edited(certificate, {"passage.until": 8}))
    assert verdict.outcome == INCONCLUSIVE
    assert "not proved to be defined" in verdict.findings[0]


def test_a_cover_cannot_skip_an_integer_that_no_double_holds():
    """The chain never moves, and earns 1 only at an integer just after a cut."""
    nodes = [["const", 3 * 2.0**52 - 2], ["sub", 0, 2], ["const", 1.0], ["eq", 3, 4]]
    cover = [0, *[-210, 0] * 53, -210, -210]
    residual = {"witness": witness([0.0]), "proof": proof(0.0, 0.0, cover=cover)}
    section = {
        "reward": 5,
        "residuals": [{**residual, "sides": ["upper", "lower"]}],
        "foster": None,
        "mean": {"lower": 0.0, "upper": 0.0},
    }
    certificate = written([0.0, None], ("bernoulli", 0.5), nodes, 0, integer=True, poisson=section)
    assert certify.check(certificate).outcome != CONFIRMED


@pytest.mark.parametrize("by_paths", [True, False])
def test_a_double_is_not_mistaken_for_a_real_draw(by_paths):
    """The fractional part of 2^53 z has mean 1/2, and is 0 for every double that is drawn."""
    certificate = first_head()
    certificate["model"]["noise"][0] |= {"law": "uniform", "parameters": [0.0, 1.0]}
    fraction = [["const", 2.0**53], ["mul", 1, 5], ["floor", 6], ["sub", 6, 7]]
    certificate["model"]["nodes"] += [*fraction, ["max", 8, 3], ["min", 9, 2]]
    changes = {
        "model.step": [2],
        "passage.reward": 10,
        "passage.residuals": [],
        "passage.simulations.0.proof.bounds": [0.1, 0.0],
        "passage.values.0": {"lower": 0.0, "upper": 0.1},
    }
    if not by_paths:
        residual = {"witness": witness([0.0]), "proof": proof(0.04, 0.0, method="sampling")}
        changes["passage.simulations"] = []
        changes["passage.residuals"] = [{**residual, "sides": ["upper", "lower"]}]
        del changes["passage.simulations.0.proof.bounds"]
    assert certify.check(edited(certificate, changes)).outcome != CONFIRMED


def test_a_check_that_asks_for_too_much_work_stops():
    endless = edited(first_head(), {"passage.simulations.0.blocks": 10**5})
    verdict = certify.check(endless, time_limit=1e-9)
    assert verdict.outcome == INCONCLUSIVE
    assert "time limit" in verdict.findings[0]


@pytest.mark.parametrize("name", ["x", "0.5", "x) <= 1 <= u(x", "x" * 99, "a\nb", "z[x]"])
def test_a_name_cannot_pass_for_another_part_of_the_model(name):
    verdict = certify.check(edited(first_head(), {"model.noise.0.name": name}))
    assert "x' = noise#0" in verdict.model
    if name != "x":
        verdict = certify.check(edited(first_head(), {"model.axes.0.name": name}))
        assert "u(state#0 = 0.0)" in verdict.findings[1]


def test_a_claim_names_its_state_and_domain_exactly():
    changes = {
        "model.axes.0.integer": False,
        "passage.at": [[0.99999999]],
        "passage.domain": [[0.0, 2.0]],
    }
    verdict = certify.check(edited(first_head(), changes))
    assert "u(x = 0.99999999)" in verdict.findings[1]
    assert "passage: on the larger domain [0.0, 2.0]" in verdict.model


def test_the_printed_model_pins_down_its_data():
    (line,) = [row for row in certify.check(random_slope()).model.split("\n") if "SHA-256" in row]
    assert len(line.split()[-1]) == 64
    assert "[0.25, 0.75]" in line


@pytest.mark.parametrize(
    "changes",
    [
        {"model.nodes.3": ["mul", 2, 3]},
        {"model.nodes.3": ["hull", 2, 0]},
        {"model.nodes.3": ["where", 2, 0, 0]},
        {"model.nodes.3": ["pow", 2, 0]},
        {"model.nodes.2": ["lookup", 1, 1]},
        {"model.nodes.0": ["state", 1]},
        {"model.nodes.1": ["noise", 1]},
        {"model.nodes.6": ["state", 0]},
        {"model.nodes.6": ["const", 10**400]},
        {"model.step": []},
        {"model.step": None},
        {"model.axes.0.range": [1.0, 0.0]},
        {"model.axes": [{"name": "x", "range": [0, 1], "integer": False}] * 201},
        {"model.noise.0.law": "cauchy"},
        {"model.noise.0.law": "weibull", "model.noise.0.parameters": [2.0, 1.7e308]},
        {"convergence": None},
        {"convergence.note": ""},
        {"ledger.0.probability": 5e-324},
    ],
)
def test_a_malformed_certificate_is_bad_input(changes):
    with pytest.raises(InputError):
        certify.check(edited(random_slope(), changes))


TEXT = dumps(random_slope())


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (TEXT, 0),
        (TEXT.replace('"rate":0.6', '"rate":0.4'), 1),
        (TEXT[: len(TEXT) // 2], 2),
        ("", 2),
        ("[]", 2),
        ("[" * 100_000, 2),
        (TEXT.replace('"rate":0.6', '"rate":NaN'), 2),
        (TEXT.replace('"rate":0.6', '"rate":1e999'), 2),
        (TEXT.replace('"rate":0.6', '"rate":0.4,"rate":0.6'), 2),
        (TEXT.replace('"rate":0.6', '"\\ud800":0.6'), 2),
        (TEXT.replace('"version": 1', '"version": 3'), 2),
        (TEXT.replace('"version": 1', '"version": true'), 2),
    ],
    ids=range(12),
)
def test_exit_codes(tmp_path, text, code):
    path = tmp_path / "certificate.json"
    path.write_text(text)
    result = CliRunner().invoke(app, ["check", str(path)])
    assert result.exit_code == code
    assert result.exception is None or isinstance(result.exception, SystemExit)


def paths(value, prefix=""):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield f"{prefix}{key}", item
        if isinstance(item, dict | list):
            yield from paths(item, f"{prefix}{key}.")


WORDS = (
    "add sub mul div neg sqrt exp log sin floor abs min max lt eq pow where lookup const state "
    "next noise partition sampling l1 linf directional upper lower poisson student_t exponential"
)
REPLACEMENTS = {
    float: st.sampled_from([0.0, -1.0, 0.5, 3.0, 5e-324, 1e-160, 1e149, -1e149, 1.7e308, -1.7e308]),
    int: st.integers(0, 7) | st.sampled_from([-1, -208, -399, 10**30]),
    str: st.sampled_from(WORDS.split()),
    bool: st.booleans(),
}
ANYTHING = st.none() | st.one_of(*REPLACEMENTS.values()) | st.lists(REPLACEMENTS[float], max_size=2)


@st.composite
def mutated(draw):
    certificate = draw(st.sampled_from(WRITTEN))()
    for _ in range(draw(st.integers(1, 3))):
        path, old = draw(st.sampled_from(list(paths(certificate))[::-1]))
        similar = REPLACEMENTS.get(type(old), ANYTHING)
        certificate = edited(
            certificate, {path: draw(similar if draw(st.integers(0, 4)) < 4 else ANYTHING)}
        )
    return certificate


@settings(max_examples=300)
@given(mutated())
def test_a_mutated_certificate_gets_a_verdict_or_an_input_error(certificate):
    try:
        verdict = certify.check(certificate, replay=True)
    except InputError:
        return
    assert verdict.outcome in (CONFIRMED, REFUTED, INCONCLUSIVE)


def test_checking_does_not_load_torch():
    script = (
        "import certify, json, sys\n"
        "assert all(certify.check(c).outcome == 'confirmed' for c in json.load(sys.stdin))\n"
        "assert 'torch' not in sys.modules"
    )
    certificates = json.dumps([write() for write in WRITTEN])
    subprocess.run([sys.executable, "-c", script], input=certificates, text=True, check=True)


def test_a_reward_counted_a_step_ahead_has_the_same_mean():
    """For x' = x / 4 + z / 2, the indicator of x < 1/2 is, a step ahead, that of z = 0."""
    residual = {"witness": witness([0.0]), "proof": proof(0.51, -0.49), "sides": ["upper", "lower"]}
    nodes = [["const", 4.0], ["div", 0, 2], ["const", 0.5], ["mul", 1, 4], ["add", 3, 5]]
    section = {
        "reward": 7,
        "ahead": True,
        "residuals": [residual],
        "foster": None,
        "mean": {"lower": 0.49, "upper": 0.51},
    }
    data = written([0.0, 1.0], ("bernoulli", 0.5), [*nodes, ["lt", 0, 4]], 6, poisson=section)
    assert certify.check(data).outcome == CONFIRMED
    assert certify.check(edited(data, {"poisson.ahead": False})).outcome == REFUTED
    noisy = certify.check(edited(data, {"poisson.reward": 1}))
    assert noisy.outcome == INCONCLUSIVE and "uses the noise" in noisy.findings[0]


def test_a_simulator_cannot_be_stored():
    simulator = certify.Simulator(lambda x, rng: x / 2, state={"x": (0, 1)})
    chain = simulator.case(poisson={"reward": 1}).chain
    with pytest.raises(InputError):
        Reader(StoredModel.of(chain, Writer()))
