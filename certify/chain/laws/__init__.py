"""The laws of the noise: sampling, and rigorous partial moments and tails."""

from certify.chain.laws.balls import precision
from certify.chain.laws.base import Law
from certify.chain.laws.catalogue import LAWS, make_law
from certify.chain.laws.noise import Noise, draw

__all__ = ["LAWS", "Law", "Noise", "draw", "make_law", "precision"]
