"""Logging in through a form, and keeping the session: its states, the steps of a login, and the checks of it."""
