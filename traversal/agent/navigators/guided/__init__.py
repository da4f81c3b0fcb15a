"""The navigator for any chat model: code fixes the steps, and the model does one small task in each."""
