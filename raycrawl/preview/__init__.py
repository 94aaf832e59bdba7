"""`raycrawl try`: what a job would make of one page, with no Ray and no folder."""
