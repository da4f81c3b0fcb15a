"""The navigator that needs no key: a ranker to walk, English grammar to delegate, and a small reader."""
