"""The question `[density]`."""
