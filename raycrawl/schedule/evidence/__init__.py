"""What a shard remembers of each host's responses, in order to guess whether more of its URLs are worth fetching.

novelty.py says whether a page has new content, and traps.py judges URL patterns by that. parameters.py finds the URL
parameters that make no difference. noise.py schedules the measurements of what differs between two fetches of one page,
which both of those must ignore. streaks.py holds the state for recognising a wall.

These classes only keep evidence and answer questions about it. They never touch a queue: `schedule.guesses` acts on
their answers. A host keeps its evidence for one run. Nothing here does I/O or reads a clock. The package may import
`web`, `config` and `records`, and the modules below them. It imports no other part of `schedule`.
"""
