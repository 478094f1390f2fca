"""From text to words, pieces and arrays."""
