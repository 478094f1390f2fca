"""Training recipes, chosen by name with `--config`."""
