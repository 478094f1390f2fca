"""The files that this task reads. `reader.py` has their table."""
