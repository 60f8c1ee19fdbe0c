"""`--method paper`: each question by its published algorithm, then handed to the verifier."""
