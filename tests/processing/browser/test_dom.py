"""How the DOM is written out."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from raycrawl.records.rendering import Response
from tests.processing.browser.support import ORIGIN, Site, document, page, text, tree


def test_plain_markup_parses_to_the_same_tree(render):
    markup = """<!doctype html><html lang=fr><title>a &lt; b</title><style>a > b {}</style><!-- note -->
        <p title='"&amp;<'>é &amp;lt; 😀&nbsp;<br><pre>\n\nx</pre><textarea>\n\n</p></textarea><table><tr><td>1</table>
        <template><b>t</b></template><svg viewBox='0 0 1 1'><title>s</title><a xlink:href=/x><clipPath/></a></svg>
        <form><input name=firstChild><input name=localName><input name=getAttribute></form><slot>s</slot>"""
    rendered = render(document(markup))
    assert tree(rendered).html == LexborHTMLParser(markup).html
    assert render(document(markup)) == rendered


@pytest.mark.parametrize("mode", ["open", "closed"])
def test_shadow_trees_are_flattened(render, mode):
    script = f"""
        const outer = host.attachShadow({{mode: '{mode}'}});
        outer.innerHTML = `<title>no</title>one <slot name=b></slot> <p><slot></slot></p> <slot name=c>five</slot>`;
        outer.querySelector('p').attachShadow({{mode: '{mode}'}}).innerHTML = '<a href=/in>three</a> <slot>no</slot>';
    """
    body = "<div>" * 200 + "<div id=host>four <b slot=b>two</b><i slot=unused>no</i></div>"
    rendered = render(page(script, body))
    assert text(rendered) == "one two three four five"
    assert tree(rendered).css_first("#host > p > a").attributes == {"href": "/in"}
    declared = f"<div><template shadowrootmode={mode}>one <slot></slot></template>two</div>"
    assert text(render(page(body=declared))) == "one two"


def test_same_origin_frames_are_written_in_place(render):
    inner = """<title>no</title><base href=/base/><body><meta name=robots content=noindex><a href=link>two</a>
        <iframe srcdoc='<a href=deep>three</a>'></iframe>"""
    site = Site({"/f/inner.html": inner})
    body = "one <iframe src=/f/inner.html></iframe> <iframe src=https://b.test/></iframe> <a href=own>four</a>"
    rendered = render(page(body=body), site)
    parsed = tree(rendered)
    assert (text(rendered), site.paths) == ("one two three four", ["/f/inner.html"])
    assert [a.attributes["href"] for a in parsed.css("a")] == [f"{ORIGIN}/base/link", f"{ORIGIN}/base/deep", "own"]
    assert parsed.css("title, meta, base") == []
    assert [frame.attributes["src"] for frame in parsed.css("iframe")] == ["https://b.test/"]
    frameset = document("<frameset><frame src=/f/inner.html><frame src=/f/inner.html></frameset>")
    assert text(render(frameset, site)) == "two three two three"


def test_text_cannot_become_markup(render):
    script = r"""
        const add = (name, text) => Object.assign(document.body.appendChild(document.createElement(name)),
            {type: 'text/plain', textContent: text});
        const link = '<a href=/false>';
        add('script', '</scr' + 'ipt>' + link); add('script', '<!' + '--<scr' + 'ipt>');
        add('style', '</style>' + link);
        add('plaintext', ''); add('noscript', 'no'); document.body.append(new Comment('-->' + link));
        add('p', 'end\ud800');
    """
    rendered = render(page(script))
    assert (text(rendered), tree(rendered).css("a, noscript")) == ("end\ufffd", [])


def test_the_dom_is_utf_8_and_says_so(render):
    markup = "<meta charset=shift_jis><meta http-equiv=Content-Type content='text/html; charset=shift_jis'>日本語"
    rendered = render(Response(200, {"content-type": "text/html; charset=shift_jis"}, markup.encode("shift_jis")))
    assert text(rendered) == "日本語"
    assert b"shift_jis" not in rendered.dom


def test_xhtml(render):
    markup = (
        "<html xmlns='http://www.w3.org/1999/xhtml'><body><script src='/a.js'/><p><![CDATA[<a>]]></p></body></html>"
    )
    site = Site({"/a.js": "onload = () => document.body.append('late')"})
    assert text(render(document(markup, content_type="application/xhtml+xml"), site)) == "<a> late"
    malformed = document(markup.replace("</p>", ""), content_type="application/xhtml+xml")
    assert "not well-formed" in render(malformed, site).error


def test_a_page_cannot_tamper_with_the_reading(render):
    script = """
        show('kept');
        const loop = () => { for (;;); };
        for (const name of ['firstChild', 'nodeType']) Object.defineProperty(Node.prototype, name, {get: loop});
        Object.defineProperty(Object.prototype, 'then', {get: loop});
        JSON.stringify = Object.prototype.toJSON = String.prototype.replace = window.__raycrawl = loop;
    """
    assert text(render(page(script))) == "kept"


def test_a_dom_past_the_size_limit_is_an_error(render):
    for script in ("show('x'.repeat(1e5))", "show('é'.repeat(6000))"):
        assert render(page(script), fetch__max_bytes=10_000).error == (
            "the DOM is larger than fetch.max_bytes, 10,000 bytes"
        )
