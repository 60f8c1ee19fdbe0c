"""The question `[passage]`."""
