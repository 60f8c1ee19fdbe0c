"""`[passage]` at high order."""
