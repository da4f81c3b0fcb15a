"""Measures a `Memory` on a set of questions with known answers."""
