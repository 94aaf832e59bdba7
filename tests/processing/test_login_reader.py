import pytest

from raycrawl.processing.responses import ResponseReader
from raycrawl.records.fetches import Fetch, Result
from raycrawl.records.logins import LoginContext, Sign
from raycrawl.records.outcomes import Outcome
from raycrawl.records.rendering import Rendered
from raycrawl.records.requests import Request
from tests.support.jobs import job

CONTEXT = LoginContext(1, ("user", "pw"), "a.account", ("http://a.test/enter",))
SHELL = b'<title>App</title><div id="root"></div><script src="/app.js"></script>'


@pytest.mark.parametrize(
    ("rendered", "sign"),
    [
        (Rendered(dom=b'<a class="account">Me</a>'), None),
        (Rendered(dom=b"<form><input name=user><input type=password name=pw></form>"), Sign.LOGIN_FORM),
        (Rendered(dom=b"<p>Welcome, guest"), Sign.NO_SUCCESS),
        (Rendered(location="http://a.test/enter?from=app"), Sign.LOGIN_REDIRECT),
    ],
)
def test_an_app_is_judged_by_what_its_scripts_make(rendered, sign):
    reader, request = ResponseReader(job()), Request("http://a.test/app", 1, login=CONTEXT)
    plain = reader.read(Fetch(request, Result(Outcome.OK, 200), 5.0, headers={"content-type": "text/html"}), SHELL)
    assert plain.unrendered and plain.result.login.sign is None
    page = reader.read_rendered(plain, rendered)
    assert page.result.login.is_rendered and page.result.login.sign is sign
    assert (page.result.outcome, page.dom) == ((Outcome.WALL, None) if sign else (Outcome.OK, rendered.dom))
