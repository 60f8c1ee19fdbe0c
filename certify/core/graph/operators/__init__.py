"""One record for each operator, with its enclosure directly below it."""

from certify.core.graph.operators import (
    arithmetic,
    branching,
    elementary,
    pieces,
    quantiles,
    shapes,
    special,
    tables,
)
