"""The matrix engine against Storm's sound mode, and on ever larger chains.

Both tools start from their model's text, in this process, with their libraries loaded. Storm has
its default relative error of 1e-6, which does not cover rounding. Our brackets are no wider.
"""

from __future__ import annotations

import importlib.util
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import certify
from benchmarks import command
from benchmarks.generated import toml
from benchmarks.harness import Options, Outcome, figure, timed
from certify.report.text import table

WIDTH = 1e-6


@dataclass(frozen=True)
class Walk:
    """Coordinates in 0..top. Each move has a weight and a change, and is blocked if it would leave
    the range. The question is the mean number of steps from 0 until a coordinate reaches `top`."""

    name: str
    top: int
    moves: list[tuple[float, tuple[int, ...]]]

    @property
    def names(self) -> list[str]:
        return [f"q{k}" for k in range(len(self.moves[0][1]))]

    def _free(self, change: tuple[int, ...], both: str) -> str:
        tests = [f"{q} > 0" for q, step in zip(self.names, change, strict=True) if step < 0]
        return both.join(tests) or "q0 >= 0"

    def toml(self) -> str:
        weights = [weight / sum(w for w, _ in self.moves) for weight, _ in self.moves]
        step = {}
        for k, q in enumerate(self.names):
            step[q] = q + "".join(
                f" + {change[k]} * (E == {e} and {self._free(change, ' and ')})"
                for e, (_, change) in enumerate(self.moves)
                if change[k]
            )
        state = {q: {"range": (0, self.top), "integer": True} for q in self.names}
        noise = {"E": f"choice({list(range(len(weights)))}, {weights})"}
        until = " or ".join(f"{q} == {self.top}" for q in self.names)
        passage = {"until": until, "at": [dict.fromkeys(self.names, 0)]}
        return toml({"state": state, "noise": noise, "step": step, "passage": passage})

    def prism(self) -> str:
        total, options = sum(weight for weight, _ in self.moves), []
        for weight, change in self.moves:
            updates = (
                f"({q}' = {self._free(change, ' & ')} ? {q} + ({step}) : {q})"
                for q, step in zip(self.names, change, strict=True)
                if step
            )
            options.append(f"{weight}/{total} : {' & '.join(updates)}")
        full = " | ".join(f"{q} = {self.top}" for q in self.names)
        lines = ["dtmc", "module walk", *(f"{q} : [0..{self.top}] init 0;" for q in self.names)]
        lines += [f"[] !({full}) -> {' + '.join(options)};", "endmodule"]
        return "\n".join([*lines, f'label "full" = {full};', "rewards true : 1; endrewards", ""])


def series(name: str, top: int, arrivals: float, *services: float) -> Walk:
    """Queues in series."""
    d = len(services)
    moves = [(arrivals, tuple(int(j == 0) for j in range(d)))]
    moves += [(s, tuple((j == k + 1) - (j == k) for j in range(d))) for k, s in enumerate(services)]
    return Walk(name, top, moves)


def plane(top: int) -> Walk:
    return Walk("walk in a plane", top, [(3, (1, 0)), (2, (-1, 0)), (3, (0, 1)), (2, (0, -1))])


MODELS = [
    series("overflow: two critical queues", 315, 1, 1, 1),
    series("one overloaded queue", 20_000, 3, 2),
    series("three critical queues", 45, 1, 1, 1, 1),
    series("five overloaded queues", 11, 3, 2, 2, 2, 2, 2),
    plane(999),
]


def ours(walk: Walk, folder: Path) -> tuple[float, Any]:
    path = folder / "walk.toml"
    path.write_text(walk.toml())
    return timed(lambda: certify.run(path).passage)


def storm(walk: Walk, folder: Path) -> tuple[float, float]:
    import stormpy

    path = folder / "walk.pm"
    path.write_text(walk.prism())
    began = time.perf_counter()
    program = stormpy.parse_prism_program(str(path))
    properties = stormpy.parse_properties('R=? [F "full"]', program)
    model, sound = stormpy.build_model(program, properties), stormpy.environments.sound()
    found = stormpy.model_checking(
        model, properties[0], only_initial_states=True, environment=sound
    )
    return time.perf_counter() - began, found.get_value(model.initial_states[0])


def _against_storm(walks: list[Walk], folder: Path) -> Outcome:
    for tool in (ours, storm):
        tool(series("warm-up", 30, 1, 1, 1, 1), folder)
    rows, ratios, failures = [], [], []
    for walk in walks:
        (seconds, found), (theirs, value) = ours(walk, folder), storm(walk, folder)
        bracket, states = found.values[0].bracket, found.premises[0][1].split()[0]
        width = (bracket.upper - bracket.lower) / bracket.lower
        if width > WIDTH or abs(value / bracket.lower - 1) > 2 * WIDTH:
            failures.append(f"{walk.name}: {bracket} against Storm's {value}")
        print(f"{walk.name}: {figure(seconds)} s, and Storm {figure(theirs)} s", file=sys.stderr)
        ratios.append(theirs / seconds)
        rows.append(
            [walk.name, states, f"{width:.0e}", *map(figure, (seconds, theirs, ratios[-1]))]
        )
    header = ("model", "states", "our width", "ours (s)", "Storm (s)", "Storm / ours")
    mean = f"The geometric mean of the ratios is {figure(statistics.geometric_mean(ratios))}."
    return Outcome(f"{table(header, rows)}\n\n{mean}", tuple(failures))


def _scaling(tops: list[int], folder: Path) -> str:
    rows = []
    for top in tops:
        (path := folder / "plane.toml").write_text(plane(top).toml())
        found = command.run(path, folder / "plane")
        rows.append([f"{(top + 1) ** 2:,}", figure(found.seconds), figure(found.megabytes)])
    return table(("states of the walk in a plane", "command (s)", "peak memory (MB)"), rows)


def measure(options: Options) -> Outcome:
    scaling = _scaling([9] if options.quick else [315, 999], options.scratch)
    if not importlib.util.find_spec("stormpy"):
        return Outcome(f"Storm is not installed: the extra `benchmarks` has it.\n\n{scaling}")
    found = _against_storm([plane(9)] if options.quick else MODELS, options.scratch)
    return Outcome(f"{found.markdown}\n\n{scaling}", found.failures)
