"""NumPy-style code to graph nodes. Case files and Python functions are both traced with these."""

from certify.case.tracing.budget import counting
from certify.case.tracing.scalars import condition, finite
from certify.case.tracing.traced import (
    Constants,
    Traced,
    array_function,
    elementwise,
    is_traced,
    nodes,
    take,
)
