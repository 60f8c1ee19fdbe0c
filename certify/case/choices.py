"""The values of the settings that are words. `--help` reads them, so nothing heavy is imported."""

from typing import Literal

Method = Literal["default", "paper"]
Learner = Literal["auto", "spline", "network"]
Norm = Literal["auto", "l1", "l2", "linf", "quadratic"]
Grade = Literal["auto", "proved", "statistical"]
PaperLoop = Literal["batched", "single"]
