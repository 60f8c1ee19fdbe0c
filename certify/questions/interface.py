"""What a question's package provides."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from certify.case.keys import Keys
from certify.core.evidence import Derivation, Section
from certify.core.model import Chain
from certify.questions.task import Task
from certify.results import Answer, Plot


@dataclass(frozen=True)
class Proposal:
    """An uncertified answer, and any evidence from which claims may be derived.

    `facts` describe the evidence. `figures` gives the answer's plots once the claims are derived.
    It may still withhold the claims, by raising NotCertified. After a `final` proposal no other
    route is tried, since none could do better and its estimate could mislead.
    """

    answer: Answer
    section: Section | None = None
    facts: Sequence[tuple[str, str]] = ()
    figures: Callable[[Derivation], tuple[Plot, ...]] | None = None
    final: bool = False


class Addition(Protocol):
    """A further part of an answer. Any evidence for it is the certificate's section `field`."""

    @property
    def field(self) -> str: ...

    @property
    def section(self) -> Section | None: ...

    def unproved(self, answer: Any, failure: Exception | None = None) -> Answer:
        """The answer with this part's estimates."""

    def claiming(self, answer: Any, section: Any, confidence: float) -> Answer:
        """The answer with this part's estimates, and the claims that were derived for it."""


Solver = Callable[[Chain, Any, Task], Proposal | None]  # None: the route is not for such a chain


@dataclass(frozen=True)
class Kind:
    """A question. `outlook` says in a sentence what can be certified, without training.

    The package also has `template.toml`, and a module for each of `routes`, with a `Solver` that
    is named after a colon, or else `solve`. They are tried in order, until one proposes evidence.
    Those modules may load torch, so they are imported only when they are needed. With `paper`, the
    module of that name is the one route of `--method paper`. If the question is `listed`, the
    module of that name has the matrix engine's `sections` and `answer`. If it `adds` to a question,
    the module `addition` has `add`, which follows whichever route answered, and returns an
    `Addition` or None.
    """

    package: str
    keys: type[Keys]
    result: type[Answer]
    stream: int
    outlook: Callable[[Chain, Any], str]
    routes: tuple[str, ...] = ("solve",)
    adds: Callable[[Any], bool] = lambda question: False
    paper: bool = True
    listed: bool = True

    def solvers(self, method: str) -> Iterator[Solver]:
        for route in ("paper",) if self.paper and method == "paper" else self.routes:
            yield pkgutil.resolve_name(f"{self.package}.{route}" + ":solve" * (":" not in route))
