"""A chain given by a function of the state and a random generator, which is run, never traced."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from certify.case.calls import reporting, source_file
from certify.case.messages import located, unknown
from certify.case.opaque import SEED, Opaque
from certify.case.scope import Definition, Scope
from certify.case.tracing import Traced
from certify.core import Floats, InputError
from certify.core.graph import variables
from certify.core.model import Chain


@dataclass(frozen=True, eq=False)
class Simulated(Definition):
    """`returns` names the numbers that the step returns after the next state."""

    returns: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class _Runner:
    """Calls the user's function from many states, and vets what it returns."""

    step: Callable[..., Any]
    constants: tuple[Any, ...]
    domain: Chain
    returns: tuple[str, ...]

    @cached_property
    def _names(self) -> list[str]:
        return [*(axis.name for axis in self.domain.axes), *self.returns]

    def __call__(self, x: Floats, rng: np.random.Generator) -> Floats:
        from certify.case.foreign import outcomes

        kind = np.int64 if self.domain.integer.all() else np.float64
        states = np.array(x[0] if len(x) == 1 else x.T, dtype=kind, order="C")
        with located("step"):
            with reporting(source_file(self.step)):
                found = outcomes(self.step, states, rng, self.constants, self._names)
            self._vet(x, found)
        return found

    def _vet(self, x: Floats, found: Floats) -> None:
        whole = np.pad(self.domain.integer, (0, len(self.returns)))[:, None]
        slopes = np.array([[name == "Df"] for name in self._names])
        slopes[: len(x)] = False
        faults = {
            "a finite number": ~np.isfinite(found),
            "an integer": whole & (found != np.floor(found)),
            "at least 0": slopes & (found < 0),
        }
        for wanted, wrong in faults.items():
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                raise InputError(
                    f"from {self.domain.place(x[:, column])} the function returned "
                    f"{self._names[row]} = {found[row, column]:.10g}, which must be {wanted}"
                )

    def __reduce__(self) -> tuple[Any, ...]:
        """A sweep's workers cannot import a case's script, so the function travels by value."""
        from numba import cloudpickle

        return _restored, (cloudpickle.dumps(self.step), self.constants, self.domain, self.returns)


def _restored(step: bytes, *fields: Any) -> _Runner:
    return _Runner(pickle.loads(step), *fields)


def _constants(step: Callable[..., Any], scope: Scope) -> tuple[Any, ...]:
    """The values that the parameters after the state and the generator name."""
    known = {name: scope.names[name] for name, t in scope.tables.items() if t in ("params", "data")}
    with reporting(source_file(step)):
        parameters = inspect.signature(step).parameters.values()
    ordered = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(ordered) < 2 or len(ordered) < len(parameters):
        raise InputError(
            "the function must take the state, a random generator and then any params, all by "
            f"position, as in step(x, rng, a); it takes ({', '.join(map(str, parameters))})"
        )
    for parameter in ordered[2:]:
        if parameter.name not in known and parameter.default is parameter.empty:
            raise unknown("argument", parameter.name, known)
    return tuple(known.get(parameter.name, parameter.default) for parameter in ordered[2:])


def opaque_chain(definition: Simulated, scope: Scope) -> Chain:
    """The chain. The names in `returns` are brought into scope."""
    step, returns = definition.step, definition.returns
    if definition.noise or definition.let:
        raise InputError("a Simulator takes no noise and no let: its step draws from the generator")
    if not isinstance(returns, list | tuple) or len(set(map(str, returns))) < len(returns):
        raise InputError(f'returns must list distinct names, as in ["Df"], not be {returns!r:.60}')
    domain = Chain(tuple(scope.axes), (), None)
    with located("step"):
        if not callable(step):
            raise InputError(f"expected a function, not {step!r:.60}")
        runner = _Runner(step, _constants(step, scope), domain, tuple(returns))
    d = len(domain.axes)
    outcomes = variables("outcome", d + len(returns))
    extras = dict(zip(returns, outcomes[d:], strict=True))
    scope.reserve("returns", extras)
    scope.define("returns", extras, lambda _, node: Traced([node]).reshape(()))
    return Opaque(domain.axes, (SEED,), outcomes[:d], runner, outcomes, extras.get("Df"))
