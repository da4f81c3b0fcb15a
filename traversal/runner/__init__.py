"""One question from request to result: its scope, its models, its run, and batches of runs."""
