"""The 8-bit engine in C, and its thin binding. docs/export.md describes it."""
