"""The text that stands for a chain defined in Python, in reports and certificates."""

from __future__ import annotations

import hashlib
import inspect
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from certify.case import frozen
from certify.case.scope import Definition

_SHOWN = 100


def _text(value: Any, code: dict[str, None]) -> str:
    """A value on one line. The source of each function in it is added to `code`."""
    if frozen.is_law(value):
        if hasattr(getattr(value, "dist", value), "xk"):
            _, table, shift, _ = frozen.translate(value)
            return f"rv_discrete(values={_text(table, code)})(loc={shift})"
        if not hasattr(value, "dist"):
            family, parameters, *_ = frozen.translate(value)
            return f"{family}({', '.join(_text(item, code) for item in parameters)})"
        named = [f"{key}={_text(item, code)}" for key, item in value.kwds.items()]
        return f"{value.dist.name}({', '.join([_text(a, code) for a in value.args] + named)})"
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        try:
            code[textwrap.dedent(inspect.getsource(value)).rstrip()] = None
        except (OSError, TypeError):
            code[f"# The source of {name} is not available."] = None
        return name
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_text(v, code)}" for key, v in value.items()) + "}"
    if isinstance(value, list | tuple) and len(value) <= _SHOWN:
        return f"[{', '.join(_text(item, code) for item in value)}]"
    array = np.asarray(value)
    if array.size <= _SHOWN:
        return repr(array.tolist())
    digest = hashlib.sha256(repr(array.tolist()).encode()).hexdigest()
    return f"<array of shape {array.shape}, SHA-256 {digest}>"


def describe(definition: Definition, questions: Mapping[str, Mapping[str, Any]]) -> str:
    code: dict[str, None] = {}
    parts = {key: value for key, value in vars(definition).items() if value and key != "title"}
    for name, keys in questions.items():
        parts[name] = {key: value for key, value in keys.items() if value is not None}
    lines = "".join(f"{key} = {_text(value, code)}\n" for key, value in parts.items())
    return "\n\n".join([*code, lines])
