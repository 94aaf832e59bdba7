import pytest

from tests.support.logs import figures


@pytest.fixture
def study(tmp_path):
    """Gives a function that writes lines as a log, and returns the figures of that log."""

    def run(lines, *flags, robots=None):
        content = lines if isinstance(lines, bytes) else "".join(lines).encode()
        (tmp_path / "access.log").write_bytes(content)
        if robots is not None:
            (tmp_path / "robots.txt").write_text(robots)
            flags += ("--robots", tmp_path / "robots.txt")
        return figures(tmp_path / "access.log", *flags)

    return run
