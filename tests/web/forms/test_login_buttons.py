import pytest

from raycrawl.web.forms.login_buttons import with_button_pressed
from raycrawl.web.forms.login_forms import login_form_among
from raycrawl.web.forms.parser import forms_in
from raycrawl.web.forms.submission import entries

REGISTER = "<form><input name=u><input name=p type=password><input name=town><button name=join>Join</button></form>"
POST_BACK = """<a href="javascript:__doPostBack(&#39;%s&#39;,'')">%s</a>"""


@pytest.mark.parametrize(
    ("before", "after", "given", "sent"),
    [
        ("", "", {}, {}),
        ("<input type=submit name=Find value=Go>", "<input type=submit name=B1 value=OK>", {}, {"B1": "OK"}),
        ("", "<button name=do value=cancel>No</button><button name=do value=in>Yes</button>", {}, {"do": "in"}),
        ("", "<button>Enter</button><button name=new>New here?</button>", {}, {}),
        ("", "<button name=sso>Sign in with Google</button><button name=go>Sign in</button>", {}, {"go": ""}),
        ("", "<input type=image name=go>", {}, {"go.x": "1", "go.y": "1"}),
        (
            "<input type=hidden name=__EVENTTARGET><input type=submit name=Find>",
            POST_BACK % ("Login1$Help", "Help") + POST_BACK % ("Login1$B2", "Log in"),
            {},
            {"__EVENTTARGET": "Login1$B2"},
        ),
        ("", "<button name=a>Log in</button><button name=b>As a guest</button>", {"b": "1"}, {"b": "1"}),
    ],
)
def test_the_button_that_logs_in_is_pressed(before, after, given, sent):
    html = f"{REGISTER}<form method=post>{before}<input name=u><input type=password name=p>{after}</form>".encode()
    typed = {"u": "ada", "p": "word"}
    form = login_form_among(forms_in("http://a.test/", html, "utf-8"), typed | given)
    assert dict(entries(with_button_pressed(form, html, typed | given), typed | given)) == typed | sent
