"""A synthetic web."""
