"""The laws of the noise: sampling, and rigorous partial moments and tails."""
