"""The Python interface: define a chain, ask a question, get a typed result.

The solver and the report are imported only when they are used.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from certify.case import load_case, with_settings
from certify.case.arguments import columns
from certify.case.build import build
from certify.case.case import Case
from certify.case.schema import QUESTIONS, Questions, validate
from certify.case.scope import Definition
from certify.case.settings import checked
from certify.case.shapes import data_shapes
from certify.case.simulator import Simulated
from certify.case.source import describe
from certify.case.tracing import take
from certify.core import Floats, InputError
from certify.core.certificate.checker import Verdict
from certify.results import Answer, ConvergenceAnswer, FunctionAnswer, PoissonAnswer, Run

__all__ = [
    "Chain",
    "ConvergenceResult",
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

Formula = Callable[..., Any] | str | float
Entries = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Result(Answer):
    """An answer that knows the run it came from."""

    question: str
    run: Results = field(repr=False, compare=False)

    @property
    def certificate(self) -> dict[str, Any] | None:
        return self.run.certificate

    def save(self, directory: str | os.PathLike[str]) -> tuple[Path, Path | None]:
        """Write the run's report and certificate, and return their paths."""
        return self.run.save(directory)

    def _repr_markdown_(self) -> str:
        from certify.report.markdown import summary

        return summary(self.run, self.question)


@dataclass(frozen=True, kw_only=True)
class ConvergenceResult(_Result, ConvergenceAnswer):
    """Bounds on the Wasserstein distance to the stationary law."""


@dataclass(frozen=True, kw_only=True)
class FunctionResult(_Result, FunctionAnswer):
    """The answer to a passage or density question. Call it to evaluate the learned function."""

    def __call__(self, /, **state: ArrayLike) -> Floats:
        """The learned function on arrays given by state name. It is an estimate, not a bound."""
        if self.function is None:
            raise InputError(
                f"no function was learned that simulation bears out. {self.reason or ''}"
            )
        points, shape = columns(self.run.case.chain.axes, state)
        return np.reshape(self.function(points), shape)


@dataclass(frozen=True, kw_only=True)
class PoissonResult(FunctionResult, PoissonAnswer):
    """The solution of Poisson's equation, the long-run mean and the CLT variance."""


R = TypeVar("R", bound=_Result)


class Results(Run):
    """A run, with one typed result for each question that was asked."""

    def _result(self, question: str, kind: type[R]) -> R:
        if question not in self.answers:
            raise AttributeError(f"this case asks {', '.join(self.answers)}, not {question}")
        return kind(**vars(self.answers[question]), question=question, run=self)

    @cached_property
    def convergence(self) -> ConvergenceResult:
        return self._result("convergence", ConvergenceResult)

    @cached_property
    def passage(self) -> FunctionResult:
        return self._result("passage", FunctionResult)

    @cached_property
    def poisson(self) -> PoissonResult:
        return self._result("poisson", PoissonResult)

    @cached_property
    def density(self) -> FunctionResult:
        return self._result("density", FunctionResult)

    def save(self, directory: str | os.PathLike[str]) -> tuple[Path, Path | None]:
        """Write the report and the certificate, and return their paths."""
        from certify.report import write

        return write(self, Path(directory))

    def _repr_markdown_(self) -> str:
        return "\n\n".join(getattr(self, name)._repr_markdown_() for name in self.answers)


def run(case: Case | str | os.PathLike[str], **settings: Any) -> Results:
    """Answer every question of a case, or of the case file at a path. Nothing is written."""
    loaded = with_settings(case if isinstance(case, Case) else load_case(case), **settings)
    from certify.questions import answer

    return Results(**vars(answer(loaded)))


def check(
    certificate: dict[str, Any] | str | os.PathLike[str],
    replay: bool = False,
    time_limit: float | None = None,
) -> Verdict:
    """Derive the claims of a certificate again, on fresh draws unless `replay` is set.

    A check that outlasts `time_limit` seconds, by default an hour, is inconclusive.
    """
    limit = checked(time_limit=time_limit)
    if not isinstance(certificate, dict | str | os.PathLike):
        raise InputError(f"expected a certificate or its path, not {certificate!r:.60}")
    from certify.core.certificate import checker, format

    content = certificate if isinstance(certificate, dict) else format.read(Path(certificate))
    from certify.search.warm_up import warm_up

    if limit:
        warm_up()
    return checker.check(content, replay, **limit)


def _plain(key: str, value: Any) -> Any:
    """A question's argument in the form that a case file would give it."""
    if key == "at" and isinstance(value, Mapping):
        return [value]
    if key in ("at", "orders") and isinstance(value, tuple | range | np.ndarray):
        return np.asarray(value).tolist()
    return value


class _Askable(Definition):
    """The questions that both kinds of chain can be asked."""

    def case(self, **entries: Any) -> Case:
        """Trace the chain with several questions, each a dict of its keys, and any settings."""
        asked = {name: entries.pop(name) for name in QUESTIONS if name in entries}
        for name, keys in asked.items():
            if isinstance(keys, Mapping):
                asked[name] = {key: _plain(key, value) for key, value in keys.items()}
        case = build(self, validate(Questions, asked))
        case = replace(case, source=describe(self, asked), shapes=data_shapes(self))
        return with_settings(case, **entries)

    def convergence(
        self,
        start: Entries | None = None,
        tolerance: float = 0.01,
        orders: Sequence[int] = (),
        **settings: Any,
    ) -> ConvergenceResult:
        """Bound W(X_n, X_inf), from `start` or else from every state of a bounded domain."""
        keys = {"start": start, "tolerance": tolerance, "orders": orders}
        return run(self.case(convergence=keys, **settings)).convergence

    def passage(
        self,
        until: Formula = 0,
        reward: Formula = 1,
        final: Formula = 0,
        discount: Formula = 1,
        region: Entries | None = None,
        at: Sequence[Entries] | Entries = (),
        **settings: Any,
    ) -> FunctionResult:
        """The expected discounted reward until a condition holds; by default, the time taken."""
        keys = {"until": until, "reward": reward, "final": final, "discount": discount}
        return run(self.case(passage={**keys, "region": region, "at": at}, **settings)).passage

    def poisson(
        self,
        reward: Formula,
        region: Entries | None = None,
        at: Sequence[Entries] | Entries = (),
        **settings: Any,
    ) -> PoissonResult:
        """Solve u - Pu = reward - mean, and bracket the mean."""
        keys = {"reward": reward, "region": region, "at": at}
        return run(self.case(poisson=keys, **settings)).poisson


class Chain(_Askable):
    """A Markov chain X' = step(X, noise) on a box.

    `step` takes its arguments by name from `state`, `noise`, `params` and `data`. It returns the
    next state: the one variable, a tuple in the order of `state`, or a dict. The other keywords of
    each question are settings, such as `seed`, `confidence` and `estimate`.
    """

    def density(
        self,
        kernel: Formula | None = None,
        region: Entries | None = None,
        at: Sequence[Entries] | Entries = (),
        **settings: Any,
    ) -> FunctionResult:
        """The stationary density, from a transition density or else from the step."""
        keys = {"kernel": kernel, "region": region, "at": at}
        return run(self.case(density=keys, **settings)).density


class Simulator(_Askable, Simulated):
    """A Markov chain X' = step(X, rng), for a Python or Numba function that cannot be traced.

    X is a number, or an array of all the coordinates, and `rng` a NumPy generator. Any further
    parameters name `params` or `data`. The function returns the next state, followed by one number
    for each name in `returns`. A reward may use those names, and `convergence` needs "Df" among
    them. Every answer is an estimate: there is never a certificate.
    """
