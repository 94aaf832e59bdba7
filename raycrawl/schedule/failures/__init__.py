"""What a failed request or a lost task costs. It imports no other folder of `schedule`."""
