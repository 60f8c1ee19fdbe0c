"""The laws by name."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Sequence

from certify.core import InputError
from certify.core.model.laws.base import Law
from certify.core.model.laws.bounded import Beta, Triangular, Uniform
from certify.core.model.laws.discrete import (
    Bernoulli,
    Binomial,
    Choice,
    Geometric,
    Integers,
    Poisson,
)
from certify.core.model.laws.halfline import (
    Exponential,
    Gamma,
    InverseGamma,
    Lognormal,
    Pareto,
    Weibull,
)
from certify.core.model.laws.parameters import listed, reject
from certify.core.model.laws.shifted import Cauchy, Laplace, Logistic
from certify.core.model.laws.symmetric import Normal, StudentT
from certify.core.model.laws.truncated import TruncatedNormal

_CLASSES: tuple[type[Law], ...] = (
    Uniform,
    Triangular,
    Beta,
    Bernoulli,
    Choice,
    Integers,
    Normal,
    Lognormal,
    Exponential,
    Gamma,
    Weibull,
    Binomial,
    Poisson,
    StudentT,
    Pareto,
    Laplace,
    Logistic,
    Cauchy,
    Geometric,
    InverseGamma,
    TruncatedNormal,
)
LAWS: dict[str, type[Law]] = {law.name: law for law in _CLASSES}


def make_law(name: str, parameters: Sequence[float | Sequence[float] | None]) -> Law:
    """The law of that name, with parameters in the order of its `signature`."""
    if not isinstance(name, str) or name not in LAWS:
        reject("a law", f"one of {', '.join(LAWS)}", name)
    kind = LAWS[name]
    title = f"{name}({', '.join(kind.signature)})"
    try:
        values = listed("the parameters", parameters)
        if len(values) != len(kind.signature):
            reject("the number of parameters", str(len(kind.signature)), len(values))
        law = kind(*values)
        if math.isfinite(law.centre) and 0 < law.scale < math.inf:
            return law
    except InputError as error:
        raise InputError(f"{title}: {error}") from None
    except OverflowError:
        pass
    raise InputError(
        f"{title}: with parameters {reprlib.repr(parameters)}, typical values or their spread "
        "are out of the range of doubles"
    )
