"""The navigator that asks a tool-calling chat model."""
