"""The work on a crawl's folder that comes before or after the fetching, and needs no Ray.

setup.py checks a job and begins a run, rendering.py queues the stored pages that still need rendering, and
duplicates.py finds the near-duplicates at its end. seed_lists.py stores the seeds with seed_decisions.py, and
long_list.py does so while the run fetches.
Of the rest of store, this package imports files/, formats/, tables/, query/ and export/.
"""
