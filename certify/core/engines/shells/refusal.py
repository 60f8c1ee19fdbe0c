"""How the engine of shells declines a step."""

from certify.core import NotCertified


class NoShells(NotCertified):
    """The step is not of the form that the engine of shells covers."""
