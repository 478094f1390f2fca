"""The `benchmark` command: its runs, and their report."""
