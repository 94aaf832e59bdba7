from email import message_from_bytes

import pytest

from raycrawl.web.forms.parser import MAX_FORMS, forms_in
from raycrawl.web.forms.submission import entries, payload, url_of
from raycrawl.web.html.markup import markup_of
from raycrawl.web.http.payloads import payload_of

URL = "http://a.test/dir/page?x=1"


def forms(html, encoding="utf-8"):
    found = forms_in(URL, html.encode(), encoding)
    assert forms_in(URL, html.encode(), encoding, markup_of(html.encode()).forms) == found
    return found


def submitted(html, encoding="utf-8", **values):
    [form] = forms(html, encoding)
    return url_of(form, entries(form, values))


@pytest.mark.parametrize(
    ("controls", "query"),
    [
        ("<input name=q value='a b&amp;c'><input type=hidden name=t value=1>", "q=a+b%26c&t=1"),
        ("<INPUT NAME=q><input value=1><input name=off disabled><input type=reset name=r>", "q="),
        ("<select name=s><option>One  two<option value=2>b</select>", "s=One+two"),
        ("<select name=s><optgroup><option>a<option selected>b<option selected>c</select>", "s=c"),
        ("<select name=s><option disabled selected value=''>Choose<option>a</select><input name=q>", "q="),
        ("<select name=s multiple><option selected>a<option>b<option selected>c</select>", "s=a&s=c"),
        ("<input type=radio name=r value=1><input type=radio name=r value=2 checked>", "r=2"),
        ("<input type=checkbox name=c checked><input type=checkbox name=d>", "c=on"),
        ("<textarea name=t>\n<input name=no>\nb</textarea>", "t=%3Cinput+name%3Dno%3E%0D%0Ab"),
        ("<button type=button name=a></button><button name=go value=1></button><input type=submit name=b>", "go=1"),
        ("<!-- <input name=a> --><script>'<input name=b>'</script><input name=c><input name=d form=other>", "c="),
    ],
)
def test_a_form_sends_what_a_browser_would(controls, query):
    assert submitted(f"<form action='/s?old=1'>{controls}</form><input name=after>") == f"http://a.test/s?{query}"


@pytest.mark.parametrize(
    ("html", "actions"),
    [
        ("<form></form><FORM ACTION=b></FORM>", [URL, "http://a.test/dir/b"]),
        ("<base href='/other/'><form action=b></form><form></form>", ["http://a.test/other/b", URL]),
        ("<!-- <form action=a></form> --><script>'<form action=b>'</script><form-field>", []),
        ("<form action='javascript:go()'></form><form action='mailto:a@a.test'></form><form method=dialog>", []),
        ("<textarea><form action=a></textarea><style><form></style><form action=/b></form>", ["http://a.test/b"]),
        ("<form action=/a></form><form action=/a></form><form action=/a class=b></form>", ["http://a.test/a"]),
        ("<table><form action=/a><tr><td><form action=/b></table>", ["http://a.test/a"]),
    ],
)
def test_the_actions_of_a_page(html, actions):
    assert [form.action for form in forms(html)] == actions


def test_a_menu_lists_its_options():
    [form] = forms("<form><select name=s><option value=''>Any<option disabled>-<option>a<option>a</select></form>")
    assert form.controls[0].options == ("", "a")


def test_a_control_can_name_its_form_from_outside():
    html = '<input name=a form="f"><input name=b><form id=f action=/s><input name=c></form><input name=d form="f">'
    assert submitted(html) == "http://a.test/s?a=&c=&d="


def test_values_replace_defaults_and_are_sent_in_the_encoding_of_the_form():
    html = "<form action=/s><input name=q value=old></form>"
    assert submitted(html, "windows-1252", q="é€→", more="1") == "http://a.test/s?q=%E9%80%26%238594%3B&more=1"
    assert submitted(html.replace("<form", "<form accept-charset=UTF-8"), "windows-1252", q="é").endswith("q=%C3%A9")


def test_a_checkbox_is_ticked_after_its_hidden_default():
    html = "<form action=/s><input type=hidden name=keep value=0><input type=checkbox name=keep value=1></form>"
    assert submitted(html, keep="1") == "http://a.test/s?keep=0&keep=1"


def test_a_post_keeps_the_query_of_its_action():
    url = submitted("<form method=POST action='/s?do=in'><input name=u><input type=password name=p></form>", u="a+b")
    assert url.startswith("http://a.test/s?do=in#")
    assert payload_of(url) == ("POST", "application/x-www-form-urlencoded", b"u=a%2Bb&p=", True)


def test_a_multipart_form_can_be_read_back():
    [form] = forms("<form method=post enctype=multipart/form-data><input name=a value=1><input name=b></form>")
    sent = payload(form, entries(form, {"b": "two"}))
    parts = message_from_bytes(f"Content-Type: {sent.content_type}\r\n\r\n".encode() + sent.body).get_payload()
    named = [(part.get_param("name", header="content-disposition"), part.get_payload()) for part in parts]
    assert named == [("a", "1"), ("b", "two")]


def test_a_page_gives_a_limited_number_of_forms():
    assert len(forms("".join(f"<form action=/{number}></form>" for number in range(10_000)))) == MAX_FORMS
