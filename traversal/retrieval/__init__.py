"""Finding passages: seeds for a question, the neighbours of a passage, and the order to try them in."""
