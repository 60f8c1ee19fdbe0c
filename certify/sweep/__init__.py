"""Answer one case over a grid of params."""
