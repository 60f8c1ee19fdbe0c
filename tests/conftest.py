from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from certify.case.case import Case
from certify.core.evidence.records import Charge
from certify.core.graph.nodes import constant, variable
from certify.core.model.chain import Axis, Chain
from certify.core.theorems.convergence import Convergence, GeometricBound
from certify.questions.convergence.result import ConvergenceResult
from certify.results.answers import Run
from certify.results.plots import Curve, Plot

settings.register_profile(
    "suite", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("suite")

AUTOREGRESSION = """
title = "Autoregression"
[params]
a = 0.5
[state]
x = [0, 10]
[noise]
u = "uniform(0, 1)"
[step]
x = "a * x + u"
[convergence]
start = { x = 0 }
"""


@pytest.fixture(scope="session")
def cases():
    """The folder of the shipped cases."""
    return Path(__file__).parents[1] / "cases"


@pytest.fixture
def autoregression(tmp_path):
    """A case file for x' = a x + u, whose true rate is a."""
    path = tmp_path / "autoregression.toml"
    path.write_text(AUTOREGRESSION)
    return path


@pytest.fixture
def made_run():
    """A run put together by hand, without a certificate, for tests of what is done with results."""
    chain = Chain((Axis("x", 0.0, 1.0),), (), (0.5 * variable("state", 0),))
    questions = {"convergence": Convergence(start=(constant(1),))}
    case = Case("Halving", chain, questions, source='x = "x / 2"', inputs={"case.toml": "ab" * 32})
    best, n = GeometricBound(rate=0.99781234, premultiplier=12.34111), np.arange(50.0)
    answer = ConvergenceResult(
        grade="statistical",
        confidence=0.99,
        best=best,
        steps=3251,
        bounds=(best,),
        estimated_rate=0.9972,
        premises=(("invariance", "by intervals"),),
        facts=(("cells M", "17,000"),),
        ledger=(
            Charge(statement="the drift", probability=0.004),
            Charge(statement="the first step", probability=0.005),
        ),
        plots=(Plot("bound", "The bound.", "n", "W", (Curve("bound", n, 0.9**n),), (), True),),
    )
    return Run(case, {"convergence": answer})
