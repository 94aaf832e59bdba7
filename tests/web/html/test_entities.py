import pytest

from raycrawl.web.html.content import content_of
from raycrawl.web.html.entities import unescape


@pytest.mark.parametrize(
    ("digits", "meaning"),
    [("9" * 5000, "\N{REPLACEMENT CHARACTER}"), ("0" * 5000, "\N{REPLACEMENT CHARACTER}"), ("0" * 5000 + "65", "A")],
    ids=["too large", "zero", "padded"],
)
def test_a_reference_may_have_any_number_of_digits(digits, meaning):
    assert unescape(f"&lt;&#{digits};&#66;") == f"<{meaning}B"
    assert content_of(f"<p title=&#{digits};>&#{digits};").text == [meaning]
