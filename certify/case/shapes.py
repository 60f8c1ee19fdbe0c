"""The shapes of a chain's data, by which a reader of the report sees that no row was lost."""

from __future__ import annotations

from typing import Any

import numpy as np

from certify.case.expressions import evaluate
from certify.case.scope import Definition


def data_shapes(definition: Definition) -> dict[str, tuple[int, ...]]:
    values: dict[str, Any] = {}
    for name, entry in definition.data.items():
        values[name] = evaluate(entry, values)
    return {name: np.shape(value) for name, value in values.items()}
