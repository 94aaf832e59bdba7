import pytest

from raycrawl.web.forms.results import ResultLinks, rows_of

ROOT = "http://a.test/find"
LINKS = ResultLinks(ROOT, frozenset({"q", "kind"}), frozenset({("do", "search")}))


@pytest.mark.parametrize(
    ("link", "is_navigation"),
    [
        ("?q=a&page=2", True),
        ("?q=a&brand=x", True),
        ("/page/2?q=a", True),
        ("?sort=price", True),
        ("?id=7&q=a", False),
        ("?do=show&q=a", False),
        ("?p=7", False),
        ("/7?q=a", False),
    ],
)
def test_records_on_the_forms_own_path_are_no_navigation(link, is_navigation):
    assert LINKS.is_navigation(f"{ROOT}?q=a", ROOT + link) is is_navigation


@pytest.mark.parametrize(
    ("page", "links", "expected"),
    [
        ("?q=a", {"?q=a&page=1": "1", "?q=a&page=9": "9", "?q=a&page=2": "2"}, "?q=a&page=2"),
        ("?q=a", {"?q=a&page=1": "2", "?q=a&page=2": "3"}, "?q=a&page=1"),
        ("?q=a&start=10", {"?q=a&start=0": "1", "?q=a&start=20": "3"}, "?q=a&start=20"),
        ("?q=a", {"?q=a&cursor=xY": "Next page »"}, "?q=a&cursor=xY"),
        ("/page/2?q=a", {"/page/1?q=a": "1", "/page/3?q=a": "3"}, "/page/3?q=a"),
        ("?q=a&page=3", {"?q=a&page=2": "2", "?q=b&page=4": "b", "?q=a&limit=50&page=3": "50"}, None),
    ],
)
def test_the_next_page(page, links, expected):
    found = LINKS.next_page(ROOT + page, [(ROOT + link, text) for link, text in links.items()])
    assert found == (expected and ROOT + expected)


@pytest.mark.parametrize(
    ("link", "record"), [("/7?q=a&pos=3", "/7"), ("/show?q=b", "/show?q=b"), ("/show?ref=A7", "/show?ref=A7")]
)
def test_a_record_is_its_link_without_the_query_and_the_rank(link, record):
    assert LINKS.record_of(f"{ROOT}?q=a", ROOT + link) == ROOT + record


def test_a_row_is_a_block_without_its_ordinal():
    page = "<table><tr class=odd><td>Ada<td><b>1815</b></table><div class='hit a'>11. R&amp;D</div><script>x</script>"
    assert rows_of(page) == (("tr.", "Ada 1815"), ("div.hit", "R&D"))
