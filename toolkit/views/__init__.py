"""Predictions drawn in HTML, for `explain`, notebooks and the page of `serve`. All text is escaped."""
