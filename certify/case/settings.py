"""Validated changes to a case's settings, from `[tuning]`, the command line or Python keywords."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from certify.case.case import Case
from certify.case.schema import Changes, validate


def checked(**changes: Any) -> dict[str, Any]:
    """The settings that are not None, or an InputError for the first that is not valid."""
    plain = {key: v.item() if isinstance(v, np.generic) else v for key, v in changes.items()}
    return validate(Changes, plain).model_dump(exclude_none=True)


def with_settings(case: Case, **changes: Any) -> Case:
    """The case with these fields of its settings replaced. A value of None changes nothing."""
    return replace(case, settings=replace(case.settings, **checked(**changes)))
