"""The question `[mixing]`."""

from certify.core.theorems.distance import MixingTerms
from certify.questions.interface import Kind
from certify.questions.mixing.keys import MixingKeys
from certify.questions.mixing.result import MixingResult

_UNLISTED = "A mixing time is certified only where the states are integers that can be listed."
KIND = Kind(
    __name__,
    MixingKeys,
    MixingResult,
    MixingTerms.STREAM,
    lambda *_: _UNLISTED,
    routes=("pairs", "boxes", "last_step", "unlisted"),
    paper=False,
)
