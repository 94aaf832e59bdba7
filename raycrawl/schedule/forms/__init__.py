"""Filling in search forms (Madhavan and others 2008; Ntoulas, Zerfos and Cho 2005). docs/forms.md has the method.

`Searches` joins a shard's forms to its queues. `Search` chooses the requests of one form, with the help of the others.
"""
