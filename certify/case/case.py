"""A loaded case: a chain, its questions and the settings."""

from __future__ import annotations

from dataclasses import dataclass, field

from certify.case import choices
from certify.core.model import Chain, Question


@dataclass(frozen=True)
class Settings:
    """How to answer. Set by a case's `[tuning]` table, the command line or Python keywords."""

    seed: int = 0
    confidence: float = 0.99
    estimate: bool = False
    method: choices.Method = "default"
    learner: choices.Learner = "auto"
    norm: choices.Norm = "auto"
    grade: choices.Grade = "auto"
    width: int | None = None
    depth: int | None = None
    effort: float = 1.0
    time_limit: float | None = None
    # Only `method = "paper"` reads these.
    paper_width: int | None = None
    paper_depth: int | None = None
    paper_loop: choices.PaperLoop | None = None
    paper_step_size: float | None = None
    paper_u: float | str | None = None


@dataclass(frozen=True)
class Case:
    """A chain and its questions, by name.

    `source` is the model as the user wrote it, and `inputs` maps each file read to its SHA-256.
    `shapes` has the shape of each array of data. `notes` are printed beside every answer.
    """

    title: str
    chain: Chain
    questions: dict[str, Question]
    settings: Settings = Settings()
    source: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
