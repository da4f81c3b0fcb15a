"""What chooses an agent's actions: a model with `tools`, the fixed steps of `guided`, or an application's own."""
