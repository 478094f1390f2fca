"""Questions that are made up from plain text, in the manner of a user's labelled ones (Dhingra et al. 2018)."""
