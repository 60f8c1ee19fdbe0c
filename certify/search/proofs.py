"""Sampled proofs, as a planner hands them to the audit."""

from certify.core.engines.paths.times import UNBOUNDED
from certify.core.evidence import Proof


def open_proof(bounds: int) -> Proof:
    """A proof that states nothing yet. The audit raises its bounds to those that it finds."""
    return Proof(method="sampling", cover=[], bounds=[-UNBOUNDED] * bounds)
