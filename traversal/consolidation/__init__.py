"""Writes derived memory: leads that steer later walks, and never evidence."""
