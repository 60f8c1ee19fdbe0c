"""The answer to `[passage]`, and its wording."""

from __future__ import annotations

from certify.questions.functions import FunctionResult


class PassageResult(FunctionResult):
    TITLE = "First passage"
    NOTATION = (
        "u is the expected sum of `reward` before `until` holds, plus `final`, with any `discount` "
        "applied. By default it is the expected number of steps."
    )
    TIMED_NOTATION = (
        "u is the expected integral of `reward` over the time before `until` holds, plus `final`, "
        "with any `discount` applied per unit time. By default it is the expected time."
    )
