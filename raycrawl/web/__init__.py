"""What the formats of the web mean. No I/O."""
