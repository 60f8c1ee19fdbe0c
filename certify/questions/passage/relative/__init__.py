"""`[passage]` by relative residuals: rare events, long waits and chains that may never stop."""
