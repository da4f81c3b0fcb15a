"""Limits, and the ledger that holds a whole tree of agents to them."""
