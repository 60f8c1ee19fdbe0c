"""When each stage of a run is stopped."""

from typing import NamedTuple


class Stage(NamedTuple):
    """A stage of a run is stopped after `factor` times the time limit, plus some seconds."""

    factor: float
    seconds: float

    def stop(self, began: float, limit: float | None) -> float | None:
        return None if limit is None else began + self.factor * limit + self.seconds


# These leave time to write the report within 1.5 times the limit plus 2 seconds.
SOLVING, AUDITS, FIGURES = Stage(1.2, 0.6), Stage(1.45, 0.9), Stage(1.5, 1.2)
