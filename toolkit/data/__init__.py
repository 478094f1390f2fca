"""From files to records, splits and batches. Knows no model."""
