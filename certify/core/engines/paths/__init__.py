"""The path engine: sampled maps, applied in intervals to points, pairs and boxes."""
