"""A Lyapunov function w that makes cost + Pw - w small, for a cost that is given on cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.theorems.grid.lyapunov import HIGHEST_LEVEL, Lyapunov, Sheet, balance
from certify.search.grid import tuning
from certify.search.grid.lattice import Lattice
from certify.search.grid.moves import at_states, long_axes
from certify.search.grid.reach import Shape
from certify.search.refinement import GUIDE
from certify.simulation.tuning import HUGE, TINY


def levels(tolerance: Floats) -> list[int]:
    found = np.nan_to_num(-np.log2(tolerance + TINY), nan=0.0)
    return list(np.ceil(found.clip(-HIGHEST_LEVEL, HIGHEST_LEVEL)).astype(int).tolist())


class Payment(NamedTuple):
    """`trouble` marks the cells on which the enclosure spoiled delta, which may be infinite."""

    w: Lyapunov
    delta: float
    trouble: list[Floats]


class _Plan(NamedTuple):
    """`delta` is a forecast, and `mean` is that of the forcing."""

    delta: float
    size: float
    mean: float
    tables: list[Floats]


class Payer:
    """`unit` is w with no table, and with a growing part of size 1."""

    def __init__(self, lattice: Lattice, shape: Shape, starts: list[Floats]) -> None:
        self._lattice, staged, meshes = lattice, lattice.staged, lattice.meshes
        # Growing rates amplify a table's roughness, so it gets as much care as on a line.
        self._axes = 1 if shape.flows else long_axes(staged.chain)
        self._flows = shape.flows
        flat = [Sheet(values=[0.0] * mesh.x.shape[1], levels=[]) for mesh in meshes]
        self.unit = unit = Lyapunov(
            sheets=flat,
            reaches=shape.stored(starts),
            size=1.0,
            separate=not shape.contracts and long_axes(staged.chain) > 1,
            degree=shape.degree,
            weight=shape.weight,
        )
        tails = [staged.tail(unit, j, stage.x) for j, stage in enumerate(staged.stages)]
        self._tails = [at_states(m.site.stage, q, m.x) for m, q in zip(meshes, tails, strict=True)]
        self._weights = np.array([staged.lightest(unit, j) for j in range(len(tails))])
        self._pulls = [
            lattice.drift(j, tail, tails[(j + 1) % len(tails)]) for j, tail in enumerate(tails)
        ]

    def inward(self) -> list[float]:
        """At each stage, the least pull of the growing part on a far cell, over the weight."""
        staged, found = self._lattice.staged, []
        for j, mesh in enumerate(self._lattice.meshes):
            own = levels(mesh.on_cells(np.abs(self._pulls[j])) / tuning.FAR_BOXES)
            change, far = staged.change(j, self.unit.sheets, self.unit), mesh.grid.far
            drift = mesh.grid.enclose(change, own, GUIDE, staged.weight(self.unit, j), far)
            most = float(drift.high[far].max(initial=-math.inf))
            if not most < 0:
                raise NotCertified("no inward drift was found far out")
            found.append(-most)
        return found

    def size(self, costs: Sequence[Floats], inward: Sequence[float], floor: float) -> float:
        """A power of 2 at which the growing part outweighs the far cells' cost by `floor`."""
        meshes = self._lattice.meshes
        far = [cost[mesh.grid.far].max(initial=0) for cost, mesh in zip(costs, meshes, strict=True)]
        size = tuning.FAR_MARGIN * float(np.max((far + floor / self._weights) / inward))
        if not size < HUGE:
            raise NotCertified("the cost grows too fast far out")
        return float(2.0 ** math.ceil(math.log2(max(size, 1e-100))))

    def price(self, size: float) -> float:
        """About what the growing part adds to delta."""
        pairs = zip(self._lattice.laws, self._pulls, strict=True)
        return size * sum(float(law @ pull.clip(0)) for law, pull in pairs)

    def _sizes(self, size: float, allowed: float) -> list[float]:
        """Sizes to try. First a larger one, if its price is allowed: the growing part then pays for
        more of the cells far out, which may be too wide for a table to pay for itself."""
        price = self.price(size)
        ratio = min(allowed / price, tuning.MOST_RAISE) if price > 0 else 1.0
        raised = size * 2.0 ** math.floor(math.log2(max(ratio, 1.0)))
        return sorted({raised, size}, reverse=True)

    def _plan(self, asked: list[Floats], size: float) -> _Plan:
        """Tables that solve Poisson's equation for what is asked at the knots, for what the growing
        part adds, and for the forecast error of their own enclosure."""
        lattice, meshes, before = self._lattice, self._lattice.meshes, math.inf
        pulls = [size * (pull + tuning.PULL_MARGIN * np.abs(pull)) for pull in self._pulls]
        blurs = none = [np.zeros(len(pull)) for pull in pulls]
        axes, plans = self._axes, []
        window = tuning.WINDOWS[axes][any(mesh.site.draws for mesh in meshes)]
        for _ in range(tuning.FORECASTS[axes]):
            forcing = [
                mesh.envelope(np.maximum(own + blur + pull, own.clip(max=0)), window)
                for mesh, own, blur, pull in zip(meshes, asked, blurs, pulls, strict=True)
            ]
            tables, mean = lattice.solve(forcing, tuning.ROUGH_RESIDUAL)
            whole = [own + size * tail for own, tail in zip(tables, self._tails, strict=True)]
            errors = [tuning.BLUR * own for own in lattice.blur(whole)]
            parts = zip(errors, forcing, asked, pulls, strict=True)
            short = max((error - (given - own - pull)).max() for error, given, own, pull in parts)
            plans.append(_Plan(mean + max(short, 0) * len(meshes), size, mean, tables))
            accepted = tuning.ACCEPTED_EXCESS * abs(mean) / len(meshes)
            if short <= accepted or runtime.current().expired:
                break
            if short < before:
                pairs = zip(blurs, errors, strict=True)
                before, blurs = short, [np.maximum(a, tuning.BLUR_MARGIN * b) for a, b in pairs]
            elif self._flows:  # a wider window would spread the pull at a start over the centre
                break
            else:
                before, blurs, window = math.inf, none, window * tuning.WINDOW_GROWTH
        return min(plans, key=lambda plan: plan.delta)

    def pay(self, costs: Sequence[Floats], size: float, allowed: float, enough: float) -> Payment:
        """The growing part has at least that size, and may have the `allowed` price. Where the
        enclosure exceeds the plan, the next attempt asks for more, until delta is `enough`."""
        lattice, meshes, best, pulls = self._lattice, self._lattice.meshes, None, self._pulls
        demands = [cost + tuning.COST_MARGIN * np.abs(cost) for cost in costs]
        sizes = self._sizes(size, allowed)
        for _ in range(tuning.ATTEMPTS[self._axes]):
            asked = [mesh.on_knots(own) for mesh, own in zip(meshes, demands, strict=True)]
            plans = [self._plan(asked, sizes[0])]
            if plans[0].delta > enough:
                plans += [self._plan(asked, own) for own in sizes[1:]]
            _, size, plan, tables = min(plans, key=lambda plan: plan.delta)
            sizes = [size]
            sheets = []
            for mesh, table, own, pull in zip(meshes, tables, asked, pulls, strict=True):
                room = mesh.on_cells(np.abs(own) + size * np.abs(pull)) + abs(plan)
                room /= np.where(mesh.grid.far, tuning.FAR_BOXES, tuning.BOXES)
                sheets.append(Sheet(values=table.tolist(), levels=levels(room)))
            w = self.unit.model_copy(update={"sheets": sheets, "size": size})
            drifts = lattice.staged.drifts(w, GUIDE)
            sums = [
                (cost + drift) * np.where(mesh.grid.far, weight, 1)
                for cost, drift, mesh, weight in zip(
                    costs, drifts, meshes, self._weights, strict=True
                )
            ]
            excess = [np.nan_to_num(own - plan * (j == 0), posinf=0) for j, own in enumerate(sums)]
            limit = tuning.ACCEPTED_EXCESS * abs(plan) / len(meshes)
            trouble = [(own > limit) & ~m.grid.far for own, m in zip(excess, meshes, strict=True)]
            delta = math.inf
            with suppress(NotCertified):
                found = balance(lattice.staged, w, costs, drifts)
                delta = found.delta if found.inward or found.delta < 0 else delta
            if best is None or delta < best.delta:
                best = Payment(w, delta, [own.astype(np.float64) for own in trouble])
            far = (own[m.grid.far] for own, m in zip(sums, meshes, strict=True))
            if not all((own < min(plan, 0)).all() for own in far):
                sizes = [size * tuning.FAR_RAISE]
            elif not any(own.any() for own in trouble):
                break
            if best.delta <= enough or runtime.current().expired:
                break
            if best.w is not w and best.delta < math.inf:
                break
            for own, more in zip(demands, excess, strict=True):
                own += tuning.EXCESS_FACTOR * (more + limit / 2).clip(0) * (more > 0)
        assert best
        return best
