import pytest

from raycrawl.web.extraction.conversions import Context, converted


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1,299.00", 1299), ("1.299,00 €", 1299), ("1 299,00", 1299), ("1\u202f299,00\xa0€", 1299), ("$1,299", 1299),
        ("1.299 €", 1299), ("1.299,- €", 1299), ("CHF 1'299.50", 1299.5), ("CHF 1\u2019299.50", 1299.5),
        ("₹1,29,900.50", 129900.5), ("1.234.567", 1234567), ("35€ 99", 35.99), ("$.75", 0.75), ("Rs.499", 499),
        ("0.125", 0.125), ("0,125", 0.125), ("1234.567", 1234.567), ("12,5", 12.5), ("1e3", 1000), ("20%", 20),
        ("-5", -5), ("-$5.00", -5), ("$-5", -5), ("\u22125,50 €", -5.5), ("Price - $5", 5), ("SKU-123", 123),
        ("4.5 out of 5", 4.5), ("4.5/5", 4.5), ("4.5 12 reviews", 4.5), ("In stock (22 available)", 22),
        ("2 for $10", 10), ("Save 20% $15.99", 15.99), ("$5 $5.00", 5), ("$19.99 12 left", 19.99), ("5 kg", 5),
        ("\uff11\uff0c\uff12\uff19\uff19円", 1299), ("\u0661\u0662\u066b\u0665", 12.5), ("It costs $5.", 5),
        ("19 ,99 €", 19.99), ("$ 19 .99", 19.99), ("$1,299 . 50", 1299.5), ("$19. 99", 19.99), ("19, 99 €", 19.99),
        ("It costs $5. 20 are left.", 5), ("1.299,-", 1299), ("$19 99", None),
        ("Free", None), ("NaN", None), ("1e999", None), ("Was $20, now $15", None), ("$10 - $20", None),
        ("10-20", None), ("10 - 20 €", None), ("1.2k", None), ("$3 million", None), ("1/2", None), ("1½", None),
        ("2026-03-01", None), ("1.2.3", None), ("01.03.2026", None), ("10:30", None), ("9" * 400, None),
    ],
)  # fmt: skip
def test_a_number(text, number):
    assert converted(text, "number", Context()) == number


@pytest.mark.parametrize(
    ("text", "context", "number"),
    [
        ("1.250 kg", Context("en"), 1.25),
        ("1.250 kg", Context("de"), 1250),
        ("1,250 kg", Context("de-DE"), 1.25),
        ("1,250", Context("es-MX"), 1250),
        ("1,250", Context(), 1250),
        ("$3.499", Context("en-US"), 3.499),
        ("$3.499", Context("es-CL"), 3499),
        ("1.299 €", Context("en"), 1299),
        ("1.299", Context(source="only 1.299 €"), 1299),
        ("1.299", Context("en", source="only 1.299 €"), 1299),
        ("12.345", Context("de", is_data=True), 12.345),
        ("1.299,00 €", Context(is_data=True), 1299),
    ],
)
def test_three_digits_after_a_mark_are_judged_by_their_context(text, context, number):
    assert converted(text, "number", context) == number


@pytest.mark.parametrize(
    ("value", "to", "result"),
    [
        ("1,299 reviews", "integer", 1299), ("12.0", "integer", 12), (12.0, "integer", 12), (12.5, "integer", None),
        ("12.5", "integer", None), (2**63 - 1, "integer", 2**63 - 1), (str(2**63 - 1), "integer", 2**63 - 1),
        (2**63, "integer", None), (True, "integer", None), ("1e3", "integer", 1000), (10**399, "number", None),
        (3, "number", 3.0), ({"a": 1}, "number", None), (7, "text", "7"), (True, "text", "true"),
        ("a\ud800", "text", "a?"), ("Yes", "boolean", True), ("no", "boolean", False), (1, "boolean", True),
        ("0", "boolean", False), (False, "boolean", False), (2, "boolean", None), ("maybe", "boolean", None),
        ("Out of stock", "boolean", False), ("https://schema.org/InStock", "boolean", True),
        ("IN_STOCK", "boolean", True), ("out-of-stock", "boolean", False), ("Not available", "boolean", False),
        ("-1", "boolean", None),
        ({"a": [float("inf"), "\udc00"]}, None, {"a": [None, "?"]}),
    ],
    ids=lambda value: ascii(value)[:20],
)  # fmt: skip
def test_other_types(value, to, result):
    found = converted(value, to, Context())
    assert (found, type(found)) == (result, type(result))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("2026-03-01", None), ("2026-03-01T23:30:00-08:00", "de"), ("2026/3/1", None), ("20260301", None),
        ("March 1, 2026", None), ("1st March 2026", "en"), ("Posted on Mar 1, 2026 by Ann", "en"),
        ("Sun, 01 Mar 2026 23:10:00 -0500", None), ("1. März 2026", "de"), ("1 mars 2026", None),
        ("1er mars 2026", "fr"), ("Publicado el 1 de marzo de 2026", "es"), ("1 марта 2026", "ru"),
        ("1 marca 2026", "pl"), ("2026年3月1日", "ja"), ("01.03.2026", None), ("01/03/2026", "en-GB"),
        ("03/01/2026", "en-US"), ("3/1/26", "en"), ("01/03/2026 10:30", "fr-FR"), ("01-Mar-2026", "x-unknown"),
        ("Published:March 1, 2026", "en"), ("Ann|1 March 2026", "en"), ("Sun Mar 01 23:00:00 -0500 2026", None),
        ("Sun Mar  1 10:00:00 UTC 2026", None),
        ("March 1, 2026 at 5 pm", "en"), (1772366400, None), (1772366400000, None),
    ],
)  # fmt: skip
def test_a_date(text, language):
    assert converted(text, "date", Context(language, is_data=True)) == "2026-03-01"


@pytest.mark.parametrize(
    "text",
    [
        "yesterday", "3 days ago", "March 1", "March 2026", "2026", "Monday", "10:30", "2026-02-30", "01/03/2026",
        "2026-03-01 to 2026-03-05", "1 March 2026 - 5 April 2026", "soon", "5551234567", "Page 3 of 2026",
        "30 February 2026", "12 in 2026",
    ],
)  # fmt: skip
def test_what_is_not_one_whole_date_is_null(text):
    assert converted(text, "date", Context()) is None


def test_a_date_with_one_reading_needs_no_language():
    assert {converted(text, "date", Context()) for text in ("13/03/2026", "03/13/2026")} == {"2026-03-13"}
