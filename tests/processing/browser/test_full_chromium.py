"""The other files use the browser that is found first, which is the headless shell if that is installed.

This one repeats in the full Chromium what may differ there: the ways out, drawing, and the start and the end.
"""

import shutil

import pytest

from tests.processing.browser import test_dom, test_launch, test_requests, test_settling
from tests.processing.browser.support import needs, slow

pytestmark = slow


@pytest.fixture(scope="module")
def program():
    needs("chromium")
    return shutil.which("chromium")


test_no_address = test_launch.test_the_browser_contacts_no_address
test_confinement = test_launch.test_the_browser_is_confined_and_leaves_nothing
test_killed_parent = test_launch.test_no_browser_outlives_a_killed_parent
test_no_sandbox = test_launch.test_a_machine_without_a_sandbox
test_forbidden_requests = test_requests.test_forbidden_requests_are_never_loaded
test_failed_requests = test_requests.test_redirects_failures_and_cors
test_frames = test_dom.test_same_origin_frames_are_written_in_place
test_scrolling = test_settling.test_scrolling_passes_through_the_middle_of_a_page
test_routes = test_settling.test_each_route_gets_a_new_document
test_headers = test_settling.test_a_document_is_shown_whatever_its_headers_ask


@pytest.mark.parametrize("name", ["fetches", "worker", "intersection", "animation", "dialogs"])
def test_late_content(render, name):
    test_settling.test_late_content_is_there(render, name)
