"""`[mixing]` from a rate and one last step."""
