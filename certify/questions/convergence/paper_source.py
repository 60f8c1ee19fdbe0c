"""The function U in the convergence paper's equation KV = V - U, from the setting `paper_u`."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from certify.case.formulas import scalar
from certify.case.messages import located
from certify.case.scope import Definition, Scope
from certify.core import Floats, InputError
from certify.core.model import Chain
from certify.questions.convergence import tuning
from certify.questions.pictures import Function
from certify.questions.task import Task
from certify.simulation.frame import Frame
from certify.simulation.points import PointProgram

_PUBLISHED = 0.1
_LEAST, _MOST = 1e-9, 1e9  # networks are trained in single precision


def _state_names(chain: Chain) -> Scope:
    """A scope that holds the state variables alone."""
    sizes = Counter(axis.name.partition("[")[0] for axis in chain.axes)
    scalars = {axis.name for axis in chain.axes}
    state = {
        name: {"range": [-np.inf, np.inf], "size": None if name in scalars else size}
        for name, size in sizes.items()
    }
    return Scope(Definition(state=state))


class Source(NamedTuple):
    """U, with its least and its mean value at some states. No claim rests on it."""

    text: str
    values: Function
    least: float
    mean: float

    @staticmethod
    def of(chain: Chain, task: Task) -> Source:
        given = _PUBLISHED if task.settings.paper_u is None else task.settings.paper_u
        with located("paper_u, which may use the state variables only"):
            scope = _state_names(chain)
            program = PointProgram([scalar(given, scope.names, scope)], chain.x)

        def values(x: Floats) -> Floats:
            U = program.values(x)[0]
            if len(wrong := np.flatnonzero(~((U >= _LEAST) & (U <= _MOST)))):
                raise InputError(
                    f"paper_u must be positive, from {_LEAST:g} to {_MOST:g}, but it is "
                    f"{U[wrong[0]]:.3g} at {chain.place(x[:, wrong[0]])}"
                )
            return np.asarray(U)

        frame = Frame.of(chain.axes, chain.low, chain.high)
        U = values(frame.points(tuning.RANGE_STATES, task.rng))
        return Source(str(given), values, float(U.min()), float(U.mean()))
