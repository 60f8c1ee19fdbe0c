"""The question `[passage]`."""

from certify.questions.passage.draft import draft

__all__ = ["draft"]
