"""One folder per task, imported as `toolkit.tasks`."""
