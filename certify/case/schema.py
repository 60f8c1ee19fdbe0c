"""The tables and keys of a case. A value typed `Any` is checked when it is evaluated."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from certify.case.limits import ORDER
from certify.case.messages import unknown
from certify.core import InputError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Confidence = Annotated[float, Field(gt=0, lt=1)]
QUESTIONS = ("convergence", "passage", "poisson", "density")


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, entries: Any) -> Any:
        for key in entries if isinstance(entries, Mapping) else ():
            if key not in cls.model_fields:
                if key in ("seed", "confidence", "title", "python"):
                    raise InputError(f"{key} belongs at the top of the file, above every table")
                raise unknown("table or key" if cls is Document else "key", key, cls.model_fields)
        return entries


class DataEntry(Table):
    file: str
    columns: Any
    decimal: Literal[".", ","] | None = None
    check_summaries: bool = True


class StateEntry(Table):
    range: Any
    size: Any = None
    integer: bool = False


class ConvergenceTable(Table):
    start: dict[str, Any] | None = None
    tolerance: Positive = 0.01
    orders: list[Annotated[int, Field(ge=1, le=ORDER)]] = []


class FunctionTable(Table):
    region: dict[str, Any] | None = None
    at: list[dict[str, Any]] = []


class PassageTable(FunctionTable):
    until: Any = 0
    reward: Any = 1
    final: Any = 0
    discount: Any = 1


class PoissonTable(FunctionTable):
    reward: Any


class DensityTable(FunctionTable):
    kernel: Any = None


class Tuning(Table):
    """None leaves a setting as it is."""

    method: Literal["default", "paper"] | None = None
    learner: Literal["auto", "spline", "network"] | None = None
    norm: Literal["auto", "l1", "l2", "linf", "quadratic"] | None = None
    grade: Literal["auto", "proved", "statistical"] | None = None
    width: Annotated[int, Field(ge=1, le=10_000)] | None = None
    depth: Annotated[int, Field(ge=1, le=32)] | None = None
    effort: Annotated[Positive, Field(le=1000)] | None = None
    time_limit: Positive | None = None


class Changes(Tuning):
    seed: Seed | None = None
    confidence: Confidence | None = None
    estimate: bool | None = None


class Questions(Table):
    convergence: ConvergenceTable | None = None
    passage: PassageTable | None = None
    poisson: PoissonTable | None = None
    density: DensityTable | None = None


class Document(Questions):
    title: str | None = None
    seed: Seed | None = None
    confidence: Confidence | None = None
    python: str | None = None
    params: dict[str, Any] = {}
    data: dict[str, DataEntry] = {}
    state: dict[str, Any] = {}
    noise: dict[str, Any] = {}
    let: dict[str, Any] = {}
    step: dict[str, Any] | None = None
    tuning: Tuning | None = None


T = TypeVar("T", bound=Table)


def validate(table: type[T], entries: Any) -> T:
    """The entries as a table, or an InputError for the first thing wrong with them."""
    try:
        return table.model_validate(entries)
    except ValidationError as failure:
        error = failure.errors()[0]
    keys = [f"entry {key + 1}" if isinstance(key, int) else key for key in error["loc"]]
    if keys and issubclass(table, Questions) and (keys[1:] or isinstance(error["input"], dict)):
        keys[0] = f"[{keys[0]}]"
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        cause = "this key is required"
    else:
        wanted = re.sub(r"valid dictionary.*", "table", error["msg"]).replace("valid ", "")
        wanted = wanted.replace("Input should", "this should").replace("a integer", "an integer")
        cause = f"{wanted}, not {error['input']!r:.60}"
    raise InputError(f"{' '.join(keys)}: {cause}" if keys else cause)
