"""The files that tagged text comes in."""
