"""Files to rows and records, and back."""
