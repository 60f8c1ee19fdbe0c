"""The Python functions of SciPy that can be traced. Its ufuncs need no help.

Nothing here imports a part of SciPy that the user has not.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from certify.case.tracing import log_densities
from certify.case.tracing.log_densities import operand
from certify.case.tracing.traced import array_function
from certify.core import InputError


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    terms = a if b is None else operand(a) + np.log(operand(b))
    return array_function("logsumexp", terms, axis, keepdims=keepdims)


def _softmax(x: Any, axis: Any = None) -> Any:
    return array_function("softmax", x, axis)


def _cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    return array_function("cholesky", a, upper=not lower)


def _solve(a: Any, b: Any, *, check_finite: bool = True, assume_a: str | None = None) -> Any:
    if assume_a in ("pos", "positive definite", "sym", "symmetric"):  # SciPy reads one triangle
        a = np.where(np.tri(len(a), dtype=bool), operand(a).T, operand(a))
    elif assume_a not in (None, "gen", "general"):
        raise InputError(f"solve with assume_a={assume_a!r} cannot be traced")
    return array_function("solve", a, b)


def _frozen_normal(law: Any, x: Any) -> Any:
    return log_densities.multivariate_normal(x, law.mean, law.cov)


_FORMS: dict[tuple[str, str], Callable[..., Any]] = {
    ("scipy.special", "logsumexp"): _logsumexp,
    ("scipy.special", "softmax"): _softmax,
    ("scipy.linalg", "cholesky"): _cholesky,
    ("scipy.linalg", "solve"): _solve,
    ("scipy.stats", "rv_continuous.logpdf"): log_densities.logpdf,
    ("scipy.stats", "rv_discrete.logpmf"): log_densities.logpmf,
    **{
        ("scipy.stats", f"rv_continuous.{method}"): partial(log_densities.of_normal, method)
        for method in ("pdf", "cdf", "sf", "ppf")
    },
    ("scipy.stats._multivariate", "multivariate_normal_gen.logpdf"): (
        lambda _, *args, **options: log_densities.multivariate_normal(*args, **options)
    ),
    ("scipy.stats._multivariate", "multivariate_normal_frozen.logpdf"): _frozen_normal,
}


def loaded() -> dict[FunctionType, Callable[..., Any]]:
    """The traced form of each of these functions that has been imported."""
    found = {}
    for (module, path), form in _FORMS.items():
        start: Any = sys.modules.get(module)
        function = reduce(lambda owner, name: getattr(owner, name, None), path.split("."), start)
        if isinstance(function, FunctionType):
            found[function] = form
    return found
