import pytest

from raycrawl.web.documents.pages import Source, read_page

pytestmark = pytest.mark.usefixtures("either_reader")


@pytest.mark.parametrize(
    ("html", "is_soft"),
    [
        ("<title>Page not found | Shop</title>" + "menu " * 200, True),
        ("<title>404 - Página no encontrada</title>", True),
        ("<title>Shop</title>" + "menu " * 200 + "<h1><b>Oops! That page can&#39;t be found.</b></h1>", True),
        ("<p>Sorry, the page you requested could not be found. Try the search.", True),
        ("<title>How to fix 404 Not Found errors</title><h1>How to fix 404 Not Found errors</h1>", False),
        ("<title>Item 404</title>", False),
        ("<title>Lost and not found</title>", False),
        ("<title>Not Found</title><h1>Not Found</h1>" + "a long review of the novel " * 400, False),
    ],
)
def test_soft_404(html, is_soft):
    assert read_page(Source("http://a.test/", html.encode())).soft_404 == is_soft
