"""The question `[convergence]`."""

from certify.questions.convergence.draft import draft

__all__ = ["draft"]
