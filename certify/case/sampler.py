"""The keys of `[sampler]` to the parts of a sampler, from which the core builds the step."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from certify.case import formulas, noise
from certify.case.expressions import Unavailable, evaluate
from certify.case.gradient import gradient
from certify.case.messages import located, unknown
from certify.case.open_ends import refuse_undefined, with_open_ends
from certify.case.operations import integer
from certify.case.scope import Scope, Stepless, fitted
from certify.case.tracing import Traced
from certify.case.tracing.budget import charge
from certify.core import InputError
from certify.core.graph import Node, unrolled, walk
from certify.core.model import Chain, proposals
from certify.core.model.sampler import Sampler, SamplerChain

UNADJUSTED = (
    "`ula` has no accept/reject step, so its stationary law is not the target. "
    "These answers concern its own stationary law."
)


@dataclass(frozen=True, eq=False)
class WithSampler(Stepless):
    log_density: Any = None
    _: KW_ONLY
    method: str | None = None
    proposal: Any = None
    step_size: Any = None
    leapfrog: Any = None

    @property
    def notes(self) -> tuple[str, ...]:
        return (UNADJUSTED,) if self.method == "ula" else ()


class _Parts:
    """What the methods are built from."""

    def __init__(self, given: WithSampler, scope: Scope) -> None:
        self.given, self.scope = given, scope
        ((name, self.shape),) = scope.shapes.items()
        self.x: list[Node] = list(scope.inputs("state", name).nodes.flat)
        self.constants = {
            key: Unavailable("it depends on the state") if isinstance(value, Traced) else value
            for key, value in scope.names.items()
        }
        with located("log_density"):
            self.target = formulas.scalar(given.log_density, scope.names, scope)
            refuse_undefined(self.target, scope)

    def draw(self, name: str, law: Any, shape: noise.Shape) -> tuple[Node, ...]:
        drawn = noise.declare(name, law, self.constants, self.scope.noise, shape)
        if drawn.size != math.prod(shape):
            raise InputError(f"the law has shape {drawn.shape}, but the state has shape {shape}")
        return tuple(unrolled(list(drawn.nodes.flat)))

    def step_sizes(self) -> tuple[float, ...]:
        with located("step_size"):
            sizes = fitted(evaluate(self.given.step_size, self.constants), self.shape).ravel()
            if not ((sizes > 0) & (sizes < math.inf)).all():
                raise InputError(f"this must be positive and finite, not {sizes.min():g}")
        return tuple(sizes.tolist())

    def gradient(self) -> tuple[Node, ...]:
        for axis in self.scope.axes:
            if math.isfinite(axis.low) or math.isfinite(axis.high):
                raise InputError(
                    f"method: {self.given.method} uses the gradient, so it needs the whole space, "
                    f"but {axis.name} is in [{axis.low:g}, {axis.high:g}]. Transform the variable, "
                    "or use random_walk"
                )
        with located("log_density"):
            return tuple(gradient(self.target, self.x))


def _random_walk(parts: _Parts) -> Sampler:
    with located("proposal"):
        increment = parts.draw("increment", parts.given.proposal, parts.shape)
        proposals.require_symmetric(increment, parts.scope.noise)
    return Sampler("random_walk", parts.target, proposal=increment)


def _independence(parts: _Parts) -> Sampler:
    with located("proposal"):
        y = parts.draw("proposal", parts.given.proposal, parts.shape)
        proposals.log_density(y, parts.scope.noise, parts.scope.axes)
    return Sampler("independence", parts.target, proposal=y)


def _langevin(parts: _Parts) -> Sampler:
    force, sizes = parts.gradient(), parts.step_sizes()
    parts.draw("Z", "normal(0, 1)", parts.shape)
    return Sampler("ula" if parts.given.method == "ula" else "mala", parts.target, (), force, sizes)


def _hamiltonian(parts: _Parts) -> Sampler:
    force, sizes = parts.gradient(), parts.step_sizes()
    with located("leapfrog"):
        steps = integer(evaluate(parts.given.leapfrog, parts.constants), "the number of steps")
        if steps < 1:
            raise InputError(f"the number of steps must be at least 1, not {steps}")
        charge(steps * len(sizes))
    parts.draw("momentum", "normal(0, 1)", parts.shape)
    return Sampler("hmc", parts.target, (), force, sizes, steps)


# Each method, and the keys that it takes.
_METHODS: dict[str, tuple[Callable[[_Parts], Sampler], tuple[str, ...]]] = {
    "random_walk": (_random_walk, ("proposal",)),
    "independence": (_independence, ("proposal",)),
    "mala": (_langevin, ("step_size",)),
    "hmc": (_hamiltonian, ("step_size", "leapfrog")),
    "ula": (_langevin, ("step_size",)),
}


def _method(given: WithSampler, scope: Scope) -> Callable[[_Parts], Sampler]:
    if len(scope.shapes) != 1 or scope.axes[0].integer:
        raise InputError("needs exactly one state variable, which is real; it may be a vector")
    if given.log_density is None:
        raise InputError("log_density: this key is required")
    if given.method is None:
        raise InputError(f"method: this key is required; the choices are {', '.join(_METHODS)}")
    if not isinstance(given.method, str) or given.method not in _METHODS:
        raise InputError(f"method: {unknown('method', str(given.method), _METHODS)}")
    method, keys = _METHODS[given.method]
    for key in ("proposal", "step_size", "leapfrog"):
        if (getattr(given, key) is None) == (key in keys):
            verb = "needs" if key in keys else "does not take"
            raise InputError(
                f"{key}: {given.method} {verb} this key; it takes {' and '.join(keys)}"
            )
    return method


def sampler_chain(given: WithSampler, scope: Scope) -> Chain:
    """The chain. Unless the name is taken, `accepted` is brought into scope."""
    with located("[sampler]", separator=" "):
        method = _method(given, scope)
        parts = _Parts(given, scope)
        sampler = with_open_ends(method(parts), scope)
        if sampler.method != "ula":
            parts.draw("U", "uniform(0, 1)", ())
            charge(len(walk([sampler.target])) + sampler.leapfrog * len(walk(sampler.force)))
        step, accepted = sampler.step(scope.axes, scope.noise)
    if "accepted" not in scope.names:
        scope.reserve("sampler", {"accepted": accepted})
        scope.names["accepted"] = Traced(accepted)
    return SamplerChain(tuple(scope.axes), tuple(scope.noise), step, sampler)
