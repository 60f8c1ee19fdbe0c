"""The question `[poisson]`: the solution, a bracket on the mean, and the CLT variance."""

from certify.questions.poisson.draft import draft

__all__ = ["draft"]
