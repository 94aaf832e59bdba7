"""What the job keys `extract`, `items` and `follow` take from a page, whether it is HTML or JSON."""
