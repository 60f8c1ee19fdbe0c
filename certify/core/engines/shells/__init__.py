"""The engine of shells: bounds on one step that depend only on the distance from a centre."""

from certify.core.engines.shells.decomposition import Decomposition, decompose
from certify.core.engines.shells.profile import Coordinates, Profile, Scatter, Shell, profile
