"""Acting on the guesses about content. It sends probes, holds URLs back, and refuses or restores them.

The evidence for each guess is kept in `evidence`. This package may also import `hosts` and all that lies below that.
"""
