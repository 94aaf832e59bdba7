import pytest

from raycrawl.web.documents.pages import Source, read_page

HOME = "http://a.test/app/"


def links(html, url=HOME + "#/here/now", is_rendered=True, **options):
    return read_page(Source(url, html.encode(), is_rendered=is_rendered, **options)).links


def anchors(*references):
    return "".join(f'<a href="{reference}">x</a>' for reference in references)


def test_only_a_rendered_page_keeps_routes():
    html = anchors("#/a", "#!b", "other#/c#part", "#part", "#", "page#part", "/#/", "#/a#again")
    assert list(links(html).anchors) == [
        *(HOME + rest for rest in ("#/a", "#!b", "other#/c", "page")),
        "http://a.test/",
    ]
    assert list(links(html, is_rendered=False).anchors) == [HOME + "other", HOME + "page", "http://a.test/"]


def test_an_empty_route_leads_back_to_the_document():
    assert list(links(anchors("#/", "#!", "#!/")).anchors) == [HOME]


def test_texts_rel_and_what_is_no_link():
    found = links(
        """<a class="[&>b]:x" href="#/a?x=1&amp;y=2&copy=3"><b>Fish</b> &amp; chips<p>Daily</p></a> after
        <a rel=nofollow href='#/b'>B</a><!-- <a href="#/comment"> --><script>"<a href='#/script'>"</script>
        <template><a href="#/template">t</a></template><area href="#/area">"""
    )
    assert found.anchors == {HOME + "#/a?x=1&y=2&copy=3": "Fish & chips Daily", HOME + "#/b": "B", HOME + "#/area": ""}
    assert found.nofollow == {HOME + "#/b"}


def test_a_route_follows_the_base_and_outlasts_an_encoded_query():
    found = links('<base href="/other">' + anchors("#/a", "?q=é#/b"), encoding="windows-1252")
    assert list(found.anchors) == ["http://a.test/other#/a", "http://a.test/other?q=%E9#/b"]


@pytest.mark.parametrize(
    "sign",
    [
        "<script>window.$docsify = {}</script>",
        '<script src="/lib/docsify.min.js"></script>',
        '<article class="markdown-section" id="main"></article>',
    ],
)
def test_headings_of_docsify_are_no_pages(sign):
    html = anchors("#/guide?id=install", "#/guide?id=use", "#/?id=top", "//b.test/#/item?id=3", "/item?id=3")
    assert list(links(sign + html).anchors) == [
        HOME + "#/guide",
        HOME,
        "http://b.test/#/item?id=3",
        "http://a.test/item?id=3",
    ]


def test_docsify_with_history_routes():
    html = "<script>window.$docsify = {routerMode: 'history'}</script>" + anchors("/guide?id=install")
    assert list(links(html).anchors) == ["http://a.test/guide"]


def test_an_id_names_a_page_in_another_application():
    assert list(links("<p>Not made with $docsify.</p>" + anchors("#/item?id=3")).anchors) == [HOME + "#/item?id=3"]


def test_a_route_can_be_unsafe():
    assert links('<a href="#/bye">Log out</a><a href="#/news">News</a>', has_login=True).unsafe == {HOME + "#/bye"}


def test_routes_under_a_long_base_are_limited():
    found = links(anchors(*(f"#/{n}" for n in range(3000))), url=HOME + "x" * 4000)
    assert 100 < len(found.anchors) < 1000
