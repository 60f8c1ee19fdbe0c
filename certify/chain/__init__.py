"""A chain as an expression graph: nodes, operators, noise laws and tracing."""
