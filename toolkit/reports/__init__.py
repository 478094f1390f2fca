"""Reports on data and on models."""
