"""One module a question: learn, verify, retry, and return a typed result."""

from certify.questions.outlook import outlook
from certify.questions.run import answer

__all__ = ["answer", "outlook"]
