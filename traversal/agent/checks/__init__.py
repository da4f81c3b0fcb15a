"""Whether the evidence bears a claim out. Code compares values, names, negation and wording, and cannot reason."""
