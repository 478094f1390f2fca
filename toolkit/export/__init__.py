"""Writing a model folder that runs without torch."""
