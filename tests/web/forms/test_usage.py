import pytest

from raycrawl.web.forms.parser import forms_in
from raycrawl.web.forms.usage import FormRules, form_from_json, form_id, stored_form
from tests.support.jobs import job

MENU = "<select name=size><option>S<option>M</select>"


def form(markup, url="http://a.test/"):
    [found] = forms_in(url, f"<form {markup}</form>".encode(), "utf-8")
    return found


@pytest.mark.parametrize(
    ("markup", "refusal"),
    [
        ("action=/search><input name=q>", None),
        ("action=/search><input name=q value=delete>", None),
        ("action=/search><input name=q><input type=hidden name=csrf_token value=a81f>", None),
        (f"action=/list>{MENU}", None),
        ("action=/named method=post><input name=q>", None),
        ("action=/search method=post><input name=q>", "post"),
        ("action=/in><input name=user><input type=password name=word>", "password"),
        ("action=/named method=post><input name=q><input type=file name=f>", "file"),
        ("action=/delete><input name=q>", "unsafe"),
        ("action=/subscribe><input name=address>", "unsafe"),
        ("action=/join><input name=name><input name=email>", "unsafe"),
        (f"action=/cart/add>{MENU}", "unsafe"),
        (f"action=/shop>{MENU}<input type=submit name=go value='Add to cart'>", "unsafe"),
        (f"action=/list>{MENU}<input type=hidden name=csrf_token value=a81f>", "unsafe"),
        ("action=/mail><select name=action><option>view<option>delete</select>", "unsafe"),
        ("action=/next><input type=hidden name=step value=2>", "no_fields"),
    ],
)
def test_which_forms_are_refused(markup, refusal):
    assert FormRules(job(forms__allow=["/named"])).refusal(form(markup)) == refusal


def test_tokens_and_echoes_make_no_new_form_and_are_not_stored():
    markup = "action=/s?x={0}><input name=q value={0}><input type=hidden name=t value={0}>"
    markup += "<input type=hidden name=in value=all>"
    one, other = form(markup.format("k3Jq9xT2")), form(markup.format("p0Zr7mW4"))
    assert form_id(one) == form_id(other) != form_id(form("action=/other><input name=q>"))
    _, _, stored = stored_form(one._replace(refusal="not_enabled"))
    assert "k3Jq9xT2" not in stored
    assert [control.defaults for control in form_from_json(stored).controls] == [(), (), ("all",)]
