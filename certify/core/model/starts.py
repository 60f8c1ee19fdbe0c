"""The premise that a question's start is a state."""

from certify.core import Escapes, LimitReached, NotCertified
from certify.core.model import premises
from certify.core.model.chain import Chain, Question


def require_start(chain: Chain, question: Question) -> None:
    """Any start is defined, lies in the domain, and is whole where the state is. That is what the
    premises say of a chain whose step draws the start."""
    if question.start is None:
        return
    drawn = Chain(chain.axes, chain.noise + question.start_noise, question.start)
    premises.defined(chain, premises.support_of(drawn), question.start)
    try:
        premises.invariant(drawn)
    except LimitReached:
        raise
    except (NotCertified, Escapes):
        raise NotCertified("the start is not proved to lie in the domain") from None
