"""NumPy-style code to graph nodes. Case files and Python functions are both traced with these."""

from certify.chain.tracing.budget import counting
from certify.chain.tracing.scalars import condition, finite
from certify.chain.tracing.traced import Constants, Traced, elementwise, is_traced, nodes, take

__all__ = [
    "Constants",
    "Traced",
    "condition",
    "counting",
    "elementwise",
    "finite",
    "is_traced",
    "nodes",
    "take",
]
