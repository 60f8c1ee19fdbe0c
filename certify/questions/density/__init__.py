"""The `[density]` question."""

from certify.questions.density.draft import conclude, draft
from certify.questions.density.survey import frame_for

__all__ = ["conclude", "draft", "frame_for"]
