"""What a run returns, and how its numbers are written."""

from certify.results.answers import Answer, Run, Skipped, Trend
from certify.results.plots import Curve, Plot, Surface, is_left_out, left_out
from certify.results.values import Estimate, Value
