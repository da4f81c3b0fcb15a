"""What the store keeps, with a file for each kind of record."""
