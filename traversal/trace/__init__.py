"""Typed events. The engine emits them and never prints; the live view and `trace` both read them."""
