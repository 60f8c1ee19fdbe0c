"""The tables and keys of a case. A value typed `Any` is checked when it is evaluated."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator

from certify.case import choices
from certify.case.messages import unknown
from certify.core import InputError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Confidence = Annotated[float, Field(gt=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=10_000)]
Depth = Annotated[int, Field(ge=1, le=32)]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, entries: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in entries if isinstance(entries, Mapping) else ():
            if key not in known:
                if key in ("seed", "confidence", "title", "python"):
                    raise InputError(f"{key} belongs at the top of the file, above every table")
                raise unknown("table or key" if issubclass(cls, Document) else "key", key, known)
        return entries


class DataEntry(Table):
    file: str
    columns: Any = None
    omitted: Any = Field(None, alias="except")
    decimal: Literal[".", ","] | None = None
    check_summaries: bool = True


class StateEntry(Table):
    range: Any
    size: Any = None
    integer: bool = False


class SamplerKeys(Table):
    log_density: Any
    method: str
    proposal: Any = None
    step_size: Any = None
    leapfrog: Any = None


class Tuning(Table):
    """None leaves a setting as it is."""

    method: choices.Method | None = None
    learner: choices.Learner | None = None
    norm: choices.Norm | None = None
    grade: choices.Grade | None = None
    width: Width | None = None
    depth: Depth | None = None
    effort: Annotated[Positive, Field(le=1000)] | None = None
    time_limit: Positive | None = None
    paper_width: Width | None = None
    paper_depth: Depth | None = None
    paper_loop: choices.PaperLoop | None = None
    paper_step_size: Annotated[Positive, Field(le=1)] | None = None
    paper_u: Any = None

    @model_validator(mode="after")
    def _number_or_text(self) -> Self:
        if isinstance(self.paper_u, bool) or not isinstance(self.paper_u, int | float | str | None):
            wrong = f"{self.paper_u!r:.60}"
            raise InputError(f"paper_u should be a number or an expression as text, not {wrong}")
        return self


class Changes(Tuning):
    seed: Seed | None = None
    confidence: Confidence | None = None
    estimate: bool | None = None


class Tables(Table):
    """Its keys are the tables of a file. `with_questions` adds those of the questions."""


class Document(Tables):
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
    events: dict[str, Any] | None = None
    tuning: Tuning | None = None
    sampler: SamplerKeys | None = None


T = TypeVar("T", bound=Table)


def with_questions(base: type[T], questions: Mapping[str, type[Table]]) -> type[T]:
    fields: dict[str, Any] = {name: (keys | None, None) for name, keys in questions.items()}
    return create_model(base.__name__, __base__=base, **fields)


def validate(table: type[T], entries: Any) -> T:
    """The entries as a table, or an InputError for the first thing wrong with them."""
    try:
        return table.model_validate(entries)
    except ValidationError as failure:
        error = failure.errors()[0]
    keys = [f"entry {key + 1}" if isinstance(key, int) else key for key in error["loc"]]
    if keys and issubclass(table, Tables) and (keys[1:] or isinstance(error["input"], dict)):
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
