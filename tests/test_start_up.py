"""A run loads only what it uses, and a first run compiles on a second core."""

import subprocess
import sys

import pytest

from certify.cli import first_run

WITHOUT_TRAINING = """
import sys, certify

line, normal = {"x": (-float("inf"), float("inf"))}, {"Z": "normal(0, 1)"}
halving = certify.Chain({"x": "(x + Z) / 2"}, {"x": (0, 1)}, {"Z": "bernoulli(0.5)"})
answers = [
    halving.convergence(time_limit=600),
    certify.Chain({"x": "x / 10 + Z"}, line, normal).mixing(start={"x": 0}),
    *(certify.run(path).convergence for path in sys.argv[1:]),
]
assert all(answer.certified for answer in answers)
assert "torch" not in sys.modules
"""


def test_a_run_that_does_not_train_does_not_load_torch(cases):
    paths = [cases / "logistic_sgd.toml", cases / "momentum_sgd.toml"]
    subprocess.run([sys.executable, "-c", WITHOUT_TRAINING, *paths], check=True)


@pytest.mark.parametrize(("kept", "threads", "count"), [(0, 2, 1), (1, 2, 0), (0, 1, 0)])
def test_a_second_compiler_is_for_a_first_run_and_ends_with_it(monkeypatch, kept, threads, count):
    started, popen = [], subprocess.Popen

    def record(*args, **keywords):
        started.append(popen(*args, **keywords))
        return started[-1]

    monkeypatch.setattr(first_run, "is_kept", lambda function: kept)
    monkeypatch.setattr(subprocess, "Popen", record)
    with first_run.second_compiler(threads):
        pass
    assert [child.poll() is not None for child in started] == [True] * count
