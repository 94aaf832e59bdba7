import tempfile
from pathlib import Path

import pytest

from raycrawl.processing.browser.launch import find_browser
from tests.processing.browser.support import Renderer
from tests.support.jobs import job


@pytest.fixture(scope="module")
def program():
    return find_browser(job()) or pytest.skip("Chromium is not installed")


@pytest.fixture(scope="module")
def render(program):
    with Renderer(render__browser=program) as renderer:
        yield renderer


@pytest.fixture
def public_folder():
    """A folder that the user `nobody` can use too."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)
