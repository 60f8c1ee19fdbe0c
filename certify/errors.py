"""The ways in which a request ends without an answer."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the file and key where there are any."""


class Escapes(InputError):
    """The chain was seen to leave its declared domain."""


class NotCertified(Exception):
    """A premise or an inequality could not be established. The message says which, and where."""

    def __init__(self, reason: str, advice: str | None = None) -> None:
        super().__init__(reason)
        self.advice = advice


class OutOfTime(NotCertified):
    """The time limit ended the work. This says nothing about the chain."""

    def __init__(self, reason: str = "the time limit was reached") -> None:
        super().__init__(reason, "Raise `--time-limit`.")
