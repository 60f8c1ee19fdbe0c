"""A run loads only what it uses, and what replaces torch there gives torch's answers."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import qmc

from certify.cli import first_run
from certify.learn import metric, sobol, tuning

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


@pytest.mark.parametrize("count", [1, 16, 300])
def test_sobol_points_are_scipys(count, monkeypatch, tmp_path):
    expected = qmc.Sobol(60, scramble=False).random_base2(9)[:count].T
    assert np.array_equal(sobol.sobol_points(60, count), expected)
    monkeypatch.setattr(sobol, "_FILE", tmp_path / "missing")
    assert np.array_equal(sobol.sobol_points(60, count), expected)


def test_the_gradient_of_a_norms_loss_is_torchs():
    import torch

    rng = np.random.default_rng(0)
    J, raw = rng.normal(size=(5, 4, 3, 3)), torch.tensor(rng.normal(size=(3, 3)) / 3)
    raw.requires_grad_()
    T = (torch.eye(3) + raw.triu(1)) * raw.diagonal().exp()
    A = T @ torch.from_numpy(J) @ T.inverse()
    growth = (
        torch.linalg.eigvalsh((A.mT @ A).mean(dim=1))[:, -1].pow(tuning.WORST_POWER).mean().log()
    )
    cost = tuning.CONDITION_COST * growth.detach().abs() * (T.norm() * T.inverse().norm()).log()
    (growth + cost).backward()
    assert metric._gradient(J, raw.detach().numpy()) == pytest.approx(raw.grad.numpy(), abs=1e-7)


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
