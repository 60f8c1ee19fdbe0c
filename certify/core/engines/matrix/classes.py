"""What the graph of transitions shows: closed classes, periods, and who can reach whom."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from certify.core import Bools, Floats, Ints
from certify.core.engines.matrix.listing import Listing


def _graph(listing: Listing, edges: Bools | None = None) -> Any:
    return listing.matrix(np.ones(len(listing.target)) if edges is None else edges.astype(float))


def _distances(graph: Any, sources: Ints) -> Floats:
    from scipy.sparse import csgraph

    return np.asarray(csgraph.dijkstra(graph, indices=sources, min_only=True))


class Classes(NamedTuple):
    """`label` numbers each state's closed class from 0, and is -1 for a state in none."""

    label: Ints
    number: int

    def each(self, flags: Bools) -> Bools:
        """For each state, whether it is in a class all of whose states have the flag."""
        spoiled = np.bincount(self.label[(self.label >= 0) & ~flags], minlength=self.number)
        return np.asarray(np.append(spoiled == 0, False)[self.label])


def closed_classes(listing: Listing, edges: Bools | None = None) -> Classes:
    """The sets that no transition leaves, and that the given transitions connect both ways."""
    from scipy.sparse import csgraph

    count, label = csgraph.connected_components(_graph(listing, edges), connection="strong")
    closed = np.ones(count, dtype=np.bool_)
    closed[label[listing.source[label[listing.source] != label[listing.target]]]] = False
    return Classes(np.where(closed, np.cumsum(closed) - 1, -1)[label], int(closed.sum()))


def periods(listing: Listing, classes: Classes, members: Ints) -> Ints:
    """For each class, a divisor of the length of every cycle. `members` holds a state of each."""
    found = np.zeros(classes.number, dtype=np.int64)
    if listing.chain.speed is None:
        level = np.where(classes.label >= 0, _distances(_graph(listing), members), 0).astype(int)
        lags = np.gcd.reduceat(
            level[listing.source] + 1 - level[listing.target], listing.first[:-1]
        )
        np.gcd.at(found, classes.label[classes.label >= 0], lags[classes.label >= 0])
    return found.clip(1)


def reaching(listing: Listing, goal: Bools, edges: Bools | None = None) -> Bools:
    """The states from which the given transitions lead to the goal."""
    return np.asarray(np.isfinite(_distances(_graph(listing, edges).T, np.flatnonzero(goal))))
