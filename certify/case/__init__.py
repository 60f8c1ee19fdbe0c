"""From what the user wrote, in TOML or Python, to a `Case`."""
