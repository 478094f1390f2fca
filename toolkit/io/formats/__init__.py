"""File formats that belong to no one task."""
