"""Settings, their merging, and the limits on input."""
