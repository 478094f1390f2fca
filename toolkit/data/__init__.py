"""From files to records, and from text to arrays. Knows no model."""
