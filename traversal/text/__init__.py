"""Text as people write it: words, sentences, numbers, dates and the names of frames."""
