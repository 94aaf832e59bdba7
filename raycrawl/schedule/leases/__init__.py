"""Making a lease, and acting on its results. It may import every other folder of `schedule`."""
