"""Questions that the output answers."""
