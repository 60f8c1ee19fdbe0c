"""`[mixing]` for Metropolis samplers."""
