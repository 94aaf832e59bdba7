import pytest

from raycrawl.processing.browser.launch import find_browser
from tests.processing.browser.support import BROWSERS, Renderer, needs
from tests.support.jobs import job


@pytest.fixture(scope="package", params=BROWSERS)
def program(request):
    needs(request.param)
    return find_browser(job(render__browser=request.param)) or pytest.skip("Chromium is not installed")


@pytest.fixture(scope="module")
def render(program):
    with Renderer(render__browser=program) as renderer:
        yield renderer
