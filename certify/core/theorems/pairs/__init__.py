"""Claims from coupled pairs of a sampler's paths."""
