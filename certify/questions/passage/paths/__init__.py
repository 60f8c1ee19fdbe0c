"""Plans the evidence of the route of paths: a pilot, a network, a control variate and tests."""
