"""Adapters from local, served and applications' own models to `protocols.py`, and the one way to call them."""
