"""The ways in which a request ends without an answer."""

_SMALLER = "Write the chain with fewer operations, or fewer coordinates of state or noise."


class InputError(ValueError):
    """Bad input. The message names the cause, and the file and key where there are any."""


class Escapes(InputError):
    """The chain was seen to leave its declared domain."""


class NegativeRate(Escapes):
    """The domain was seen to hold a state at which an event's rate is negative."""


class NotCertified(Exception):
    """A premise or an inequality could not be established. The message says which, and where."""

    def __init__(self, reason: str, advice: str | None = None) -> None:
        super().__init__(reason)
        self.advice = advice


class LimitReached(NotCertified):
    """A limit of the tool ended the work. This says nothing about the chain."""


class OutOfTime(LimitReached):
    """The time limit ended the work."""

    def __init__(self, reason: str = "the time limit was reached") -> None:
        super().__init__(reason, "Raise `--time-limit`.")


class TooLarge(LimitReached):
    """The work would need more memory than the tool allows itself."""

    def __init__(self, reason: str, advice: str = _SMALLER) -> None:
        super().__init__(reason, advice)
