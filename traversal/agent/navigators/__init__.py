"""The built-in navigators. Each reads an agent's state and returns actions."""
