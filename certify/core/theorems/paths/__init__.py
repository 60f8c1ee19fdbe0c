"""Claims from paths of single states."""
