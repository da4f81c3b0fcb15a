"""How good a result is: recall, exact match, F1, and the uncertainty of their means."""
