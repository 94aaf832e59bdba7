"""The work on a crawl's folder that comes before or after the fetching, and needs no Ray.

- input_checks.py checks what the user gave, and writes nothing.
- setup.py begins a run. It stores the job (stored_job.py), and upgrades a folder of an old format (upgrade.py).
- seed_lists.py stores the seeds with seed_decisions.py, and long_list.py does so while the run fetches.
- unrendered_pages.py and examples.py prepare the short runs that may come before the main one.
- duplicates.py finds the near-duplicates when a run has ended.
- reextraction.py rewrites the files for `raycrawl extract`.

This is the top of store, and may import every other part of it.
"""
