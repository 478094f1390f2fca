"""The page of the `label` command: what is decided, what comes next, and the model that learns meanwhile."""
