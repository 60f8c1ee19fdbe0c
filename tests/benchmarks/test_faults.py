"""The benchmark of faults: its list fits the core, and only a true catch counts as one."""

import ast
from dataclasses import replace

import pytest

from benchmarks import faults
from benchmarks.harness import Options

FAULT = faults.Fault("toy", "The bound is too low", "bound.py", "2", "1", ("test_bound.py",))
IMPORT = "import pytest\nfrom certify.core.bound import BOUND\n"
CATCHES = "def test_bound(): assert BOUND >= 2\n"


@pytest.mark.parametrize("fault", faults.FAULTS, ids=lambda fault: fault.part)
def test_each_fault_has_one_place_and_its_tests_exist(fault):
    source = (faults.ROOT / "certify" / "core" / fault.file).read_text(encoding="utf-8")
    assert source.count(fault.right) == 1
    assert ast.dump(ast.parse(fault.planted(faults.ROOT))) != ast.dump(ast.parse(source))
    assert fault.tests and all((faults.ROOT / "tests" / path).exists() for path in fault.tests)


@pytest.mark.parametrize("text", ["no such text", "import"])
def test_a_fault_without_one_place_is_not_planted(text):
    with pytest.raises(ValueError, match="not once"):
        replace(faults.FAULTS[0], right=text).planted(faults.ROOT)


@pytest.fixture
def toy(tmp_path):
    """A project whose core is one number."""
    root = tmp_path / "project"
    (root / "certify" / "core").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "certify" / "__init__.py").touch()
    (root / "certify" / "core" / "bound.py").write_text("BOUND = 2\n")
    return root


@pytest.mark.parametrize(
    ("tests", "words"),
    [
        ("def test_loose(): assert BOUND > 0", "survived 1 tests"),
        ("def test_broken(): assert BOUND > 5", "test_broken fails without it"),
        (
            "seen = []\ndef test_first(): seen.append(1)\ndef test_next(): assert not seen",
            "test_next fails without it",
        ),
        (f"assert BOUND >= 2\n{CATCHES}", "collection failure"),
        (
            "@pytest.fixture\ndef made(): assert BOUND >= 2\ndef test_made(made): pass",
            "failed on setup",
        ),
        ("", "exited with 5"),
    ],
    ids=["survives", "broken", "order", "collection", "fixture", "empty"],
)
def test_what_is_not_a_catch(toy, tmp_path, tests, words):
    (toy / "tests" / "test_bound.py").write_text(IMPORT + tests)
    caught, detail = faults.trial(FAULT, toy, tmp_path)
    assert not caught and words in detail


def test_the_benchmark_names_the_first_failure_and_fails_on_a_survivor(toy, tmp_path, monkeypatch):
    later = "def test_later(): assert BOUND == 2"
    (toy / "tests" / "test_bound.py").write_text(IMPORT + CATCHES + later)
    monkeypatch.setattr(faults, "ROOT", toy)
    monkeypatch.setattr(faults, "FAULTS", (FAULT, replace(FAULT, wrong="1 + 1")))
    outcome = faults.measure(Options(tmp_path, tmp_path, False, None, None))
    assert "catch 1 of 2" in outcome.markdown
    assert "test_bound.py::test_bound" in outcome.markdown.replace("\\", "")
    assert outcome.failures == ("The fault in bound.py is not caught: it survived 2 tests.",)
    assert (toy / "certify" / "core" / "bound.py").read_text() == "BOUND = 2\n"
