"""What an answer is made of, and whether its sources bear it out: quotes, citations, checks and excerpts."""
