"""The learned solution, beside its bracket and an independent simulation."""

from __future__ import annotations

import numpy as np

from certify.core.graph import Node
from certify.core.theorems import passage as theorems
from certify.questions.passage.problem import Problem
from certify.questions.pictures import Function, picture, slice_states
from certify.results import Curve, Plot


def plots(problem: Problem, u: Function, closing: Node | None) -> tuple[Plot, ...]:
    """`closing` encloses u, if a bracket was established."""
    chain, frame = problem.chain, problem.frame
    count, paths = (11, 400) if frame.d == 1 else (15, 100)
    lines, x = slice_states(frame, count)
    live, simulated = problem.running(x), u(x)
    found = problem.follow(x[:, live].repeat(paths, axis=1), 2e6)
    rewards = np.where(found.unfinished, np.nan, found.reward)
    simulated[live] = rewards.reshape(-1, paths).mean(axis=1)
    learned, label = {"learned u (estimate)": u}, f"simulation ({paths} paths a state)"
    caption = "The learned solution, and an independent simulation wherever all its paths stopped."
    fine, states = slice_states(frame)
    box = None if closing is None else theorems.brackets(chain, problem.question, closing, states)
    if frame.d == 1:
        band = [Curve("certified bracket", fine[0], box.low, "band", box.high)] if box else []
        extra = (*band, Curve(label, lines[0], simulated, "points"))
        return (picture("solution", caption, "u", frame, learned, extra),)
    both = {**learned, label: lambda x: simulated}
    solution = picture("solution", caption, "u", frame, both, count=count)
    if box is None:
        return (solution,)
    ends = {"certified lower end": lambda x: box.low, "certified upper end": lambda x: box.high}
    return solution, picture("bracket", "The bracket that holds at every state.", "u", frame, ends)
