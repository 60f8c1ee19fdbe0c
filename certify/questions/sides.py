"""Witnesses and proofs for the two sides of a linear equation's residual."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.core import Floats, runtime
from certify.core.evidence import StoredWitness
from certify.core.graph import Node
from certify.core.model import PLAIN, Chain, Clock, drift
from certify.core.theorems.residuals import Residual, SideName, residual_inequality
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.questions import tuning
from certify.questions.task import Task
from certify.search.attempt import Attempt
from certify.search.cover import Goal
from certify.simulation.frame import Frame

Plan = tuple[TableWitness, tuple[SideName, ...]]
_SIGNS: dict[SideName, int] = {"upper": 1, "lower": -1}


class Proven(NamedTuple):
    witness: TableWitness
    record: Residual
    attempt: Attempt

    def fact(self) -> tuple[str, str]:
        witness = self.witness.describe()
        return (
            f"Witness for the {' and '.join(self.record.sides)} side",
            f"{witness}; {self.attempt.describe()}",
        )


def spline_family(v: Model | TableWitness, frame: Frame, task: Task) -> Family:
    """Lyapunov functions and one-sided witnesses are splines, whatever learned the solution."""
    if isinstance(v, Model) and not v.family.hidden:
        return v.family  # as fine as the solution needed
    return family_for(frame, replace(task.settings, learner="spline"), task.rng)


def two_sided(v: Model | TableWitness) -> list[Plan]:
    """One witness serves both sides, unless the solution jumps: then each has its own."""
    if isinstance(v, Model) and v.family.frame.breaks:
        return [(v.scaled(sign).freeze(sign), (side,)) for side, sign in _SIGNS.items()]
    return [(v.freeze() if isinstance(v, Model) else v, ("upper", "lower"))]


def one_sided(
    equation: Equation,
    family: Family,
    g: Floats,
    tolerance: float,
    tight: float = tuning.ONE_SIDED_WEIGHT,
) -> Iterator[Plan]:
    """On an unbounded domain the upper witness must grow far out, and the lower one must fall.
    Each is trained only when it is asked for."""
    for side, sign in _SIGNS.items():
        runtime.current().progress(f"training the {side} witness")
        found = equation.dominate(family, sign * g, tight, tolerance)
        yield found.model.freeze(sign), (side,)


def prove(
    chain: Chain,
    plans: Sequence[Plan],
    terms: tuple[Node, Node],
    active: Node,
    centre: float,
    slack: float,
    task: Task,
    effort: float,
    clock: Clock = PLAIN,
) -> tuple[list[Proven], list[Attempt]]:
    """Bound each residual to within `slack` of `centre`, or as well as the budget allows. The
    attempts that found no finite bound are returned too."""
    proven, failed = [], []
    for k, (v, sides) in enumerate(plans):
        goals = [Goal(_SIGNS[side] * centre + slack, slack) for side in sides]
        with runtime.share_of_time(1 / (len(plans) - k)):
            residual = drift(chain, v.at, *terms, clock.decay)
            inequality = residual_inequality(chain, residual, active, sides, clock.pace)
            attempt = task.attempt(inequality, goals, effort)
        if all(map(math.isfinite, attempt.bounds)):
            record = Residual(witness=StoredWitness.of(v), proof=attempt.proof(), sides=list(sides))
            proven.append(Proven(v, record, attempt))
        else:
            failed.append(attempt)
    return proven, failed


def second_fit(d: int) -> float:
    """The size of a second fit, relative to the first."""
    return tuning.FINER_FIT if d == 1 else tuning.COARSER_FIT


def node_count(d: int) -> int:
    """How many next states to take from each training state."""
    return tuning.NEXT_STATES.get(d, tuning.FEWEST_NEXT_STATES)


def root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
