"""The chat model, and the three small local ones: embedder, ranker and reader."""
