"""One record for each operator, with its enclosure directly below it."""

from certify.core.graph.operators import (
    arithmetic,
    branching,
    elementary,
    quantiles,
    shapes,
    special,
    tables,
)
