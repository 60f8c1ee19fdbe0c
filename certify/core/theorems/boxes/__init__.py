"""Claims from paths of boxes that hold every start."""
