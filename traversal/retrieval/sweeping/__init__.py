"""The order in which a sweep reads, and when it may stop."""
