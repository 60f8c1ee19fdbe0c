"""One question as it is answered: its settings, its random draws and its search for proofs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from certify.case.case import Settings
from certify.core import NotCertified, runtime
from certify.core.engines import Draws, Inequality
from certify.core.evidence import Writer
from certify.core.model import Chain
from certify.questions.outlook import too_many_dimensions
from certify.results import Answer, Skipped
from certify.search.attempt import Attempt, attempt
from certify.search.cover import Goal
from certify.search.domains import closed_domain

_TRAINING_STREAM, _PILOT_STREAM = 0, 2  # branches of the seed; the checker's tests have branch 1
_PREMISES_SHARE = 0.4  # of the time, where an estimate can do without the premises


class Task:
    """`stream` keeps the question's draws apart from others', and `write` numbers its nodes for the
    certificate. `obstacle` is why no certificate is sought, if none is."""

    def __init__(self, settings: Settings, stream: int, write: Writer) -> None:
        self.settings, self.write, self._stream = settings, write, stream
        self.rng = Draws((settings.seed, _TRAINING_STREAM, stream), 0).generator()
        self.obstacle: NotCertified | None = Skipped() if settings.estimate else None
        self.earlier: list[Answer] = []  # what the routes before this one found

    def on_closed_domain(self, chain: Chain, prove: Callable[[Chain], object]) -> Chain:
        """The chain on a domain where the premises hold. An estimate needs no premise, so one that
        fails only becomes the obstacle."""
        try:
            with runtime.share_of_stop(_PREMISES_SHARE):
                return closed_domain(chain, prove)
        except NotCertified as failure:
            self.obstacle = failure
            return chain

    def require_cells(self, chain: Chain) -> None:
        """Raise NotCertified if a learned function is not to be verified."""
        if obstacle := self.obstacle or too_many_dimensions(chain):
            raise obstacle

    def attempt(
        self,
        inequality: Inequality,
        goals: Sequence[Goal],
        effort: float = 1.0,
        sampled: bool | None = None,
    ) -> Attempt:
        stream = (self.settings.seed, _PILOT_STREAM, self._stream)
        return attempt(inequality, goals, self.settings, stream, effort, sampled)
