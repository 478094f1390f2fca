"""Records to splits, batches and scores."""
