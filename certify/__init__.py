"""Certified convergence rates, hitting times, stationary means and densities of Markov chains.

Names are loaded on first use, so that importing any part of the package stays cheap.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from certify.api import Chain, Events, Results, Simulator, check, load_case, run
    from certify.case.tracing.traced import take
    from certify.core import InputError
    from certify.questions.convergence.result import ConvergenceResult
    from certify.questions.functions import FunctionResult
    from certify.questions.poisson.result import PoissonResult

__all__ = [
    "Chain",
    "ConvergenceResult",
    "Events",
    "FunctionResult",
    "InputError",
    "PoissonResult",
    "Results",
    "Simulator",
    "check",
    "load_case",
    "run",
    "take",
]
_MODULES = {  # of the names that are not in certify.api
    "ConvergenceResult": "questions.convergence.result",
    "FunctionResult": "questions.functions",
    "PoissonResult": "questions.poisson.result",
    "take": "case.tracing.traced",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'certify' has no attribute {name!r}")
        return getattr(importlib.import_module(f"certify.{_MODULES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return __all__
