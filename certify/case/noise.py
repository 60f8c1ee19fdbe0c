"""Laws as the user gives them, as text or as frozen SciPy laws, to arrays of noise coordinates."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from certify.case import frozen
from certify.case.expressions import Names, evaluate, keywords, parse
from certify.case.limits import at_most
from certify.case.messages import located, unknown
from certify.case.operations import FUNCTIONS, broadcast, integer, number
from certify.case.tracing import Traced
from certify.core import InputError
from certify.core.graph import variable
from certify.core.limits import NOISE_SIZE
from certify.core.model import LAWS, Noise, make_law

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Draw:
    """shift + factor * an array of draws from one family, whose parameters may be arrays."""

    family: str
    parameters: Sequence[Any]
    shift: Any = 0.0
    factor: Any = 1.0
    size: int | None = None


def labels(name: str, shape: Shape) -> list[str]:
    """The names of an array's coordinates."""
    return [f"{name}{list(index)}" if shape else name for index in np.ndindex(shape)]


def is_law(entry: Any) -> bool:
    if not isinstance(entry, str):
        return frozen.is_law(entry)
    match parse(entry):
        case ast.Call(func=ast.Name(id=name)):
            return name not in FUNCTIONS
    return False


def _arguments(family: str, given: list[Any], named: dict[str, Any]) -> list[Any]:
    signature = ("n", "k") if family == "subset" else tuple(LAWS[family].signature)
    if family in ("exponential", "gamma"):
        if len(given) >= len(signature) or ("rate" in named) == ("scale" in named):
            raise InputError(f"{family} takes exactly one of rate= and scale=, by name")
        if "scale" in named:
            scale = named.pop("scale")
            if not np.all(scale > 0):
                raise InputError(f"the scale of {family} must be positive, not {scale.min():g}")
            with np.errstate(over="ignore"):
                named["rate"] = 1 / scale
    for key in named:
        if key not in signature:
            raise unknown(f"argument of {family}", key, [*signature, "size"])
    if len(given) > len(signature) or named.keys() != set(signature[len(given) :]):
        raise InputError(f"expected {family}({', '.join(signature)}), each argument once")
    return [*given, *(named[key] for key in signature[len(given) :])]


def _from_text(text: str, names: Names) -> Draw:
    call = parse(text)
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InputError(f"expected a law alone, such as normal(0, 1), not {text!r:.60}")
    family = call.func.id
    if family not in LAWS and family != "subset":
        raise unknown("law", family, dict.fromkeys([*LAWS, "subset"]))
    given = [number(evaluate(arg, names)) for arg in call.args]
    named = {key: number(evaluate(value, names)) for key, value in keywords(call).items()}
    size = integer(named.pop("size"), "size") if "size" in named else None
    return Draw(family, _arguments(family, given, named), size=size)


def _subset(name: str, draw: Draw, label: int) -> tuple[list[Noise], Shape]:
    n, k = (integer(value, "an argument of subset") for value in draw.parameters)
    if not 1 <= k <= n or draw.size is not None:
        raise InputError(f"subset(n, k) needs 1 <= k <= n and takes no size; here n = {n}, k = {k}")
    at_most(NOISE_SIZE, k, "the number of noise coordinates")
    law = make_law("integers", [float(n)])
    return [Noise(text, law, label) for text in labels(name, (k,))], (k,)


def _independent(name: str, draw: Draw, default: Shape) -> tuple[list[Noise], Shape]:
    if draw.size is not None and draw.size < 1:
        raise InputError(f"size must be at least 1, not {draw.size}")
    arrays = [] if draw.family == "choice" else draw.parameters
    shape = broadcast(np.broadcast, draw.shift, draw.factor, *arrays).shape
    if draw.size is not None and shape not in ((), (1,), (draw.size,)):
        raise InputError(f"size={draw.size} does not match arguments of shape {shape}")
    shape = (shape or default) if draw.size is None else (draw.size,)
    at_most(NOISE_SIZE, math.prod(shape), "the number of noise coordinates")
    if draw.family == "choice":
        if any(np.ndim(vector) != 1 for vector in draw.parameters):
            raise InputError("choice takes two vectors: the values and their probabilities")
        law = make_law("choice", [vector.tolist() for vector in draw.parameters])
        return [Noise(text, law) for text in labels(name, shape)], shape
    noise = []
    rows = zip(*(np.broadcast_to(array, shape).ravel().tolist() for array in arrays), strict=True)
    for i, (text, row) in enumerate(zip(labels(name, shape), rows, strict=True)):
        with located(f"entry {i + 1}" if shape else ""):
            noise.append(Noise(text, make_law(draw.family, row)))
    return noise, shape


def declare(name: str, entry: Any, names: Names, noise: list[Noise], shape: Shape = ()) -> Traced:
    """Append a law's coordinates to `noise`, and return the value drawn.

    A law that has no shape of its own is repeated, independently, to fill `shape`.
    """
    if isinstance(entry, list | tuple) and entry:
        parts = [declare(f"{name}[{i}]", part, names, noise) for i, part in enumerate(entry)]
        if any(part.ndim for part in parts):
            raise InputError("each law in a list must give a single number")
        return Traced([part.nodes.item() for part in parts])
    draw = _from_text(entry, names) if isinstance(entry, str) else Draw(*frozen.translate(entry))
    if draw.family == "subset":
        added, shape = _subset(name, draw, len({z.subset for z in noise} - {None}))
    else:
        added, shape = _independent(name, draw, shape)
    inputs = [variable("noise", len(noise) + i) for i in range(len(added))]
    noise.extend(added)
    at_most(NOISE_SIZE, len(noise), "the number of noise coordinates")
    value: Traced = draw.shift + draw.factor * Traced(inputs).reshape(shape)
    return value
