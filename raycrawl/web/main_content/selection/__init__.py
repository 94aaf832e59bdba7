"""Chooses the blocks that are main content. choice.py applies the rules of the other files in turn."""
