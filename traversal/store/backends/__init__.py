"""What is particular to SQLite, PostgreSQL, pgvector and Chroma."""
