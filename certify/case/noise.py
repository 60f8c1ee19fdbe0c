"""Laws as the user gives them, as text or as frozen SciPy laws, to arrays of noise coordinates."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from certify.case import frozen, moving
from certify.case.expressions import Names, evaluate, keywords, parse
from certify.case.limits import at_most
from certify.case.messages import located, unknown
from certify.case.operations import FUNCTIONS, broadcast, integer, number
from certify.case.tracing import Traced, finite, is_traced, nodes
from certify.case.tracing.budget import charge
from certify.case.validity import Requirement
from certify.core import InputError
from certify.core.graph import ZERO, variable
from certify.core.limits import NOISE_SIZE
from certify.core.model import LAWS, Axis, Noise, make_law

Shape = tuple[int, ...]
Movers = Callable[[str], moving.Mover]  # by the label of a coordinate

_JOINT = {"subset": ("n", "k"), "multivariate_normal": ("mean", "cov")}  # with their signatures
_RULE_COST = 20  # about the most operations that a moving law adds for one argument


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
    signature = _JOINT.get(family) or tuple(LAWS[family].signature)
    if family in ("exponential", "gamma"):
        if len(given) >= len(signature) or ("rate" in named) == ("scale" in named):
            raise InputError(f"{family} takes exactly one of rate= and scale=, by name")
        if "scale" in named:
            scale = named.pop("scale")
            if not is_traced(scale) and not np.all(scale > 0):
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
    if family not in LAWS and family not in _JOINT:
        raise unknown("law", family, dict.fromkeys([*LAWS, *_JOINT]))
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


def _shape(draw: Draw, default: Shape) -> Shape:
    if draw.size is not None and draw.size < 1:
        raise InputError(f"size must be at least 1, not {draw.size}")
    arrays = [] if draw.family == "choice" else draw.parameters
    shape = broadcast(
        lambda *given: np.broadcast_shapes(*map(np.shape, given)), draw.shift, draw.factor, *arrays
    )
    if draw.size is not None and shape not in ((), (1,), (draw.size,)):
        raise InputError(f"size={draw.size} does not match arguments of shape {shape}")
    shape = (shape or default) if draw.size is None else (draw.size,)
    at_most(NOISE_SIZE, math.prod(shape), "the number of noise coordinates")
    if draw.family == "choice" and any(np.ndim(vector) != 1 for vector in draw.parameters):
        raise InputError("choice takes two vectors: the values and their probabilities")
    return shape


def _moving(name: str, draw: Draw, shape: Shape, mover: Movers) -> Traced:
    """The draws of a law with an argument that depends on the state or on other draws."""
    arrays = [nodes(parameter) for parameter in draw.parameters]
    movers = list(map(mover, labels(name, shape)))
    if draw.family == "choice":
        values, probs = arrays
        if len(values) != len(probs):
            raise InputError(f"choice has {len(values)} values, but {len(probs)} probabilities")
        charge(_RULE_COST * len(movers) * len(probs))
        weights = list(map(finite, probs))
        return Traced([moving.choice(m, draw.parameters[0], weights) for m in movers]).reshape(
            shape
        )
    charge(_RULE_COST * len(movers) * len(arrays))
    drawn = []
    for m, *row in zip(movers, *(np.broadcast_to(a, shape).flat for a in arrays), strict=True):
        if all(node.op == "const" for node in row):
            drawn.append(m.fresh(draw.family, *(node.data for node in row)))
        else:
            given = row if draw.family == "truncated_normal" else map(finite, row)
            drawn.append(moving.RULES[draw.family](m, *given))
    return Traced(drawn).reshape(shape)


def _multivariate_normal(name: str, draw: Draw, mover: Movers) -> Traced:
    mean, cov = draw.parameters
    n = len(cov) if np.ndim(cov) else 0
    if np.shape(cov) != (n, n) or np.shape(mean) not in ((), (n,)) or draw.size not in (None, n):
        raise InputError(
            "multivariate_normal takes a vector and a square matrix of the same length, and no "
            f"other size; here the shapes are {np.shape(mean)} and {np.shape(cov)}"
        )
    if is_traced(cov):
        charge(n**3)
        factor = Traced(moving.cholesky(mover(name), np.vectorize(finite)(nodes(cov))))
    else:
        factor = moving.fixed_cholesky(cov)
    z = Traced([mover(label).fresh("normal", 0, 1) for label in labels(name, (n,))])
    rows = [np.flatnonzero(row != ZERO) for row in nodes(factor)]
    value: Traced = mean + np.stack([factor[i, used] @ z[used] for i, used in enumerate(rows)])
    return value


def _independent(name: str, draw: Draw, shape: Shape) -> tuple[list[Noise], Shape]:
    arrays = draw.parameters
    if draw.family == "choice":
        law = make_law("choice", [vector.tolist() for vector in draw.parameters])
        return [Noise(text, law) for text in labels(name, shape)], shape
    noise = []
    rows = zip(*(np.broadcast_to(array, shape).ravel().tolist() for array in arrays), strict=True)
    for i, (text, row) in enumerate(zip(labels(name, shape), rows, strict=True)):
        with located(f"entry {i + 1}" if shape else ""):
            noise.append(Noise(text, make_law(draw.family, row)))
    return noise, shape


def read(entry: Any, names: Names) -> Draw:
    return _from_text(entry, names) if isinstance(entry, str) else Draw(*frozen.translate(entry))


def declare(
    name: str,
    entry: Any,
    names: Names,
    noise: list[Noise],
    shape: Shape = (),
    axes: Sequence[Axis] = (),
    requirements: list[Requirement] | None = None,
) -> Traced:
    """Append a law's coordinates to `noise`, and return the value drawn.

    A law that has no shape of its own is repeated, independently, to fill `shape`. What the
    arguments of a moving law must satisfy is appended to `requirements`.
    """
    needs = [] if requirements is None else requirements
    if isinstance(entry, list | tuple) and entry:
        parts = [
            declare(f"{name}[{i}]", part, names, noise, (), axes, needs)
            for i, part in enumerate(entry)
        ]
        if any(part.ndim for part in parts):
            raise InputError("each law in a list must give a single number")
        return Traced([part.nodes.item() for part in parts])
    draw = read(entry, names)

    def mover(label: str) -> moving.Mover:
        return moving.Mover(label, draw.family, axes, noise, needs)

    if draw.family == "multivariate_normal":
        drawn = _multivariate_normal(name, draw, mover)
    elif draw.family != "subset" and is_traced(list(draw.parameters)):
        drawn = _moving(name, draw, _shape(draw, shape), mover)
    else:
        if draw.family == "subset":
            added, shape = _subset(name, draw, len({z.subset for z in noise} - {None}))
        else:
            added, shape = _independent(name, draw, _shape(draw, shape))
        drawn = Traced([variable("noise", len(noise) + i) for i in range(len(added))]).reshape(
            shape
        )
        noise.extend(added)
    at_most(NOISE_SIZE, len(noise), "the number of noise coordinates")
    value: Traced = draw.shift + draw.factor * drawn
    return value
