"""The chain on the knots of its stages' meshes, and Poisson's equation for that finite chain."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, gmres, splu

from certify.core import Floats, NotCertified, runtime
from certify.core.graph import ONE, Node, substitute
from certify.core.model import Chain
from certify.core.theorems.grid.lyapunov import Layout, Staged
from certify.core.witnesses.growing import mode_axes
from certify.learn.breaks import state_jumps
from certify.search.grid import tuning
from certify.search.grid.mesh import Mesh, matrix
from certify.search.grid.moves import at_states, long_axes, moves
from certify.simulation.tuning import HUGE, TINY


def laid_out(chain: Chain, late: list[int], meshes: Sequence[Mesh]) -> Staged:
    knots = [[line.tolist() for line in mesh.knots] for mesh in meshes]
    return Staged(chain, Layout(late=late, knots=knots))


class Lattice:
    """A move that ends between knots is shared among them. In continuous time this is the chain
    of jumps, and `clock` has the mean time that each takes.

    The equations are (I - P) x + clock x[pin] = b, so that x[pin] is the long-run average of b.
    They are solved on a coarser grid, which then preconditions an iteration.
    """

    def __init__(
        self,
        staged: Staged,
        meshes: Sequence[Mesh],
        gains: Sequence[Node],
        rng: np.random.Generator,
    ) -> None:
        self.staged, self.meshes, self.moves, self._steps = staged, meshes, [], []
        first = meshes[0]
        jumps = state_jumps(first.site.stage, [*first.site.stage.f, gains[0]])
        for j, (mesh, gain) in enumerate(zip(meshes, gains, strict=True)):
            stage, terms = mesh.site.stage, [gain]
            if 0 < j == len(meshes) - 1:
                terms += substitute(jumps, dict(zip(stage.x, stage.f, strict=True)))
            own = moves(stage, terms, mesh.x, rng)
            after = meshes[(j + 1) % len(meshes)].knots
            self.moves.append(own)
            self._steps.append(matrix(after, own.y, own.row, own.weight, mesh.x.shape[1]))
        self.gains = [own.mean(own.terms[0]) for own in self.moves]
        self.clock = 1 / at_states(staged.chain, staged.chain.speed or ONE, first.x)
        offsets = np.abs(first.x.T - first.site.centre) / first.site.spread
        self._pin = int(offsets.sum(axis=1).argmin())
        self._coarsen(first)

    def _coarsen(self, mesh: Mesh) -> None:
        stage, n = mesh.site.stage, mesh.x.shape[1]
        modes, lines = mode_axes(stage.axes), [np.arange(size) for size in mesh.shape]
        self._exact = (
            stage.integer.all() and sum(p.nnz for p in self._steps) <= tuning.SPARSE_ROW * n
        )
        if not self._exact:
            combinations = np.prod([mesh.shape[i] for i in modes])
            room = max(tuning.COARSE_KNOTS / combinations, tuning.FEWEST_COARSE)
            count = round(room ** (1 / long_axes(stage)))
            few = [
                np.unique(np.linspace(0, size - 1, count).round().astype(int))
                for size in mesh.shape
            ]
            lines = [lines[i] if i in modes else own for i, own in enumerate(few)]
        self._rows = np.arange(n).reshape(mesh.shape)[np.ix_(*lines)].ravel()
        coarse = [knots[line] for knots, line in zip(mesh.knots, lines, strict=True)]
        self._spread = matrix(coarse, mesh.x, np.arange(n), np.ones(n), n)
        step = self._steps[0][self._rows]
        for later in (*self._steps[1:], self._spread):
            step = (
                step @ later
                if self._exact
                else np.asarray(sparse.csr_array(step).toarray() @ later)
            )
        pinned = sparse.csr_array(self.clock[self._rows, None]) @ self._spread[[self._pin]]
        whole = sparse.eye_array(len(self._rows)) + pinned - step
        self._direct: Callable[[Floats, bool], Floats]
        try:
            if self._exact:
                factors = splu(sparse.csc_array(whole))
                self._direct = lambda b, back: factors.solve(b, "T" if back else "N")
                return
            with warnings.catch_warnings(action="error", category=linalg.LinAlgWarning):
                dense = linalg.lu_factor(np.asarray(whole))
        except (RuntimeError, ValueError, linalg.LinAlgWarning):
            raise NotCertified("the chain on the grid has several closed classes") from None
        self._direct = lambda b, back: linalg.lu_solve(dense, b, int(back), check_finite=False)

    def _apply(self, x: Floats) -> Floats:
        runtime.checkpoint()
        ahead = x
        for step in reversed(self._steps):
            ahead = step @ ahead
        return np.asarray(x - ahead + self.clock * x[self._pin])

    def _roughly(self, b: Floats) -> Floats:
        x = self._spread @ self._direct(b[self._rows], False)
        return np.asarray(x + b - self._apply(x))

    def _solved(self, b: Floats, residual: float) -> Floats:
        """Each equation is scaled by the size of its unknown, which varies by many orders."""
        x = self._roughly(b)
        if self._exact or not x.any():
            return x
        size = np.abs(x) + np.abs(b)
        size += self.laws[0] @ size + TINY

        def scaled(c: Floats) -> Floats:
            return np.asarray(self._apply(self._roughly(c * size)) / size)

        operator = LinearOperator((len(b), len(b)), scaled, dtype=np.float64)
        c, _ = gmres(
            operator, b / size, rtol=residual, restart=tuning.RESTART, maxiter=tuning.RESTARTS
        )
        return self._roughly(c * size)

    def solve(
        self, forcing: Sequence[Floats], residual: float = tuning.RESIDUAL
    ) -> tuple[list[Floats], float]:
        """Values at each stage whose drift is minus the forcing, plus its average at the first."""
        b = forcing[-1]
        for j in reversed(range(len(forcing) - 1)):
            b = forcing[j] + self._steps[j] @ b
        x = self._solved(b * self.clock, residual)
        values, mean = [x - self.laws[0] @ x], float(x[self._pin])
        for j in reversed(range(1, len(forcing))):
            values.insert(1, forcing[j] + self._steps[j] @ values[1 % len(values)])
        if not all((np.abs(own) < HUGE).all() for own in values):
            raise NotCertified("the equations on the grid have no solution")
        return values, mean

    @cached_property
    def laws(self) -> list[Floats]:
        """Roughly, the stationary law at each stage."""
        law = np.zeros(len(self.clock))
        law[self._rows] = self._direct(self._spread[[self._pin]].toarray()[0], True).clip(0)
        if not self._exact:  # each coarse knot's mass goes to the fine knots around it
            law = self._spread @ (law[self._rows] / self._spread.sum(axis=0))
        found: list[Floats] = []
        for _ in range(1 if self._exact else tuning.PUSHES):
            found = []
            for step in self._steps:
                found.append(law)
                law = step.T @ law
        found[0] = found[0] * self.clock
        return [own / own.sum() for own in found]

    def blur(self, values: Sequence[Floats]) -> list[Floats]:
        """At each knot, the bends of a function there and where the stage leads. A rate that
        varies within a cell adds its own swing times the function's."""
        bends = [mesh.bends(own) for mesh, own in zip(self.meshes, values, strict=True)]
        found = [
            bends[j] + step @ bends[(j + 1) % len(bends)] for j, step in enumerate(self._steps)
        ]
        swings = self.meshes[0].swings(1 / self.clock) * self.meshes[0].swings(values[0])
        return [found[0] / self.clock + swings, *found[1:]]

    def drift(self, j: int, here: Node, there: Node) -> Floats:
        """At the knots of stage j, of a function that is given by its versions at two stages."""
        own, after = self.moves[j], self.meshes[(j + 1) % len(self.meshes)].site.stage
        mesh = self.meshes[j]
        change = own.mean(at_states(after, there, own.y)) - at_states(mesh.site.stage, here, mesh.x)
        return np.asarray(change / self.clock if j == 0 else change)
