"""The files that labelled texts come in."""
