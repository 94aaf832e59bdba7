"""What to fetch, and when. No I/O and no clock: callers pass the time."""
