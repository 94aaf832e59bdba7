"""What a task tells a shard about logging in through a form."""

from typing import NamedTuple


class LoginResult(NamedTuple):
    """What a response showed about the session."""

    is_logged_in: bool = False
