"""From files to documents to passages, and keeping the store in step with the files."""
