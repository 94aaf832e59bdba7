"""What a user can ask of a crawl: the job's keys, the values that they take, plug-ins and an operator's commands.

job.py defines the job keys, with some sections from forms.py, seeds.py and selections.py. values.py has the ways in
which a value may be written. Job files are read in inputs/job_file.py. url_patterns.py and time_limit.py run the
user's patterns and URL filter without letting them hold up a shard.

The package may import `records`, `summaries` and the single modules below them, such as `errors`.
"""
