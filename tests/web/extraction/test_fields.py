import json

import pytest

from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.processing.extraction.extractor import check_extraction
from tests.support.fetched import extracted
from tests.support.jobs import job

SHOP = """<html lang=de><div class=list><span>outside</span>
<div class=p data-id=1 data-info='{"n": 4}'><h2>Tea</h2><div><a href=/deep>deep</a></div><a href=/tea>more</a>
  <i class=price>1.299,00 €</i><b>new</b><b>Größe 38, 40</b></div><p>about tea</p>
<div class=p data-id=2><h2> </h2><i class=price>Free</i></div>
<div class=p data-id=3><h2>Pot</h2><span>inside</span></div></div>"""
JSON = "application/json"


def column(field, page=SHOP, content_type="text/html", **item):
    items = {"it": {**(item or {"selector": ".p"}), "fields": {"title": field}}}
    check_extraction(job(items=items))
    result = extracted(page, content_type=content_type, items=items).extracted
    assert result.error is None
    return [row["title"] for row in json.loads(result.items)["it"]]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("h2", ["Tea", None, "Pot"]),
        ("b", ["new", None, None]),
        ("div", ["deep", None, None]),
        (".p h2", ["Tea", None, "Pot"]),
        (".list span", [None, None, None]),
        ("> a::attr(href)", ["http://a.test/tea", None, None]),
        (":scope > a, span", ["more", None, "inside"]),
        ("+ p", ["about tea", None, None]),
        ("div + div h2", [None, None, None]),
        ("h2 + span", [None, None, "inside"]),
        ("h2:contains('Pot') + span", [None, None, "inside"]),
        ("div:contains(deep) + a", ["more", None, None]),
        ('i:not(:contains("1.299,00 €"))', [None, "Free", None]),
        ('.p:has(b:contains(Größe 38)) h2, [title=":contains(a)"]', ["Tea", None, None]),
        ("::attr(data-id)", ["1", "2", "3"]),
        ({"attribute": "data-id", "type": "integer"}, [1, 2, 3]),
        ("::text", ["Tea deep more 1.299,00 €newGröße 38, 40", "Free", "Pot inside"]),
        ({"attribute": "data-info", "json": "n"}, [4, None, None]),
        ({"selector": ".price", "type": "number"}, [1299, None, None]),
        ({"selector": "b", "regex": r"(\w+) \d"}, ["Größe", None, None]),
        ({"selector": "b", "regex": r"(?<=, )\d+"}, ["40", None, None]),
        ({"selector": "b", "regex": r"\d+", "type": "integer", "many": True}, [[38, 40], [], []]),
        ({"selector": "b", "type": "integer", "many": True}, [[None, 38], [], []]),
    ],
)
def test_a_field_is_relative_to_its_item(field, values):
    assert column(field) == values


def test_only_a_value_that_does_not_convert_is_counted():
    fields = {"price": {"selector": ".price", "type": "number"}, "n": {"selector": "h2", "type": "date"}}
    result = extracted(SHOP, items={"p": {"selector": ".p", "fields": fields}}, extract=fields).extracted
    assert dict(result.unconverted) == {"items.p.price": 1, "items.p.n": 2, "extract.n": 1}
    assert json.loads(result.fields) == {"price": 1299, "n": None}


def test_an_item_is_listed_only_where_it_was_looked_for():
    items = {
        "absent": {"selector": "table", "fields": {"a": "a"}},
        "elsewhere": {"selector": ".p", "urls": "/shop/", "fields": {"a": "a"}},
        "api": {"json": "results", "fields": {"a": "a"}},
    }
    assert json.loads(extracted(SHOP, items=items).extracted.items) == {"absent": []}


def test_json_is_read_from_every_script_that_has_some():
    page = """<script>run()</script><script>{"@type": "Shop", "name": "no"}</script>
        <script>//<![CDATA[\n[{"@type": "Product", "name": "a  b"}]//]]></script>
        <script>window.state = {"@type": "Product", "name": "c"};</script>"""
    assert column("name", page, selector="script", json="[@][] | [?\"@type\" == 'Product']") == ["a  b", "c"]
    fetch = extracted(page, extract={"names": {"selector": "script", "json": "name", "many": True}})
    assert json.loads(fetch.extracted.fields) == {"names": ["no", "c"]}


@pytest.mark.parametrize("label", [JSON, "application/ld+json", "text/json", "text/plain", "text/html"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_body_under_any_label(label, encoding):
    body = '{"results": [{"name": "<b>é</b>"}, null, {}]}'.encode(encoding)
    assert column("name", body, label, json="results") == ["<b>é</b>", None]


def test_an_object_is_one_item_and_an_entry_can_be_its_own_field():
    assert column("a.b", '{"a": {"b": [1, "x"]}}', JSON, json="@") == [[1, "x"]]
    assert column({"type": "number"}, '["12.345", 2]', JSON, json="@") == [12.345, 2]
    assert column("length(a)", '[{"a": "xy"}, {}]', JSON, json="@") == [2, None]


def test_a_bad_json_value_costs_only_itself():
    values = ["NaN", "1e999", "9" * 5000, "[" * 300 + "]" * 300, r'"\ud800"', str(2**64)]
    body = "[" + ",".join(f'{{"v": {value}}}' for value in values) + "]"
    assert column("v", body, JSON, json="@") == [None, None, None, None, "?", 2**64]


@pytest.mark.parametrize("body", ["[" * 100_000, '{"a": ', '{"a": 1} 2'], ids=["deep", "cut", "extra"])
def test_a_body_that_is_not_json_is_an_error_of_its_page(body):
    result = extracted(body, content_type=JSON, extract={"a": {"json": "a"}}).extracted
    assert result.error.startswith("json: the ") and result.fields is None


@pytest.mark.parametrize(
    ("label", "ids"), [("application/x-ndjson", [1]), ("application/x-ndjson", [1, 2]), ("text/plain", [1, 2])]
)
def test_json_lines_are_a_list(label, ids):
    assert column("id", "".join(f'{{"id": {each}}}\r\n' for each in ids), label, json="[]") == ids


def test_untyped_json_fields_report_their_kinds():
    items = {"o": {"json": "@", "fields": {"id": "id", "n": {"json": "id", "type": "text"}}}}
    result = extracted('[{"id": 1}, {"id": 2.5}]', content_type=JSON, items=items).extracted
    assert result.columns == (("o\0id", "integer"), ("o\0id", "number"))


def test_items_far_larger_than_their_page_are_refused():
    items = {"big": {"selector": "div", "fields": {"a": "::text"}}, "small": {"selector": "p", "fields": {"a": "i"}}}
    result = extracted("<div>" * 200 + "<p>" + "x" * 50_000, items=items).extracted
    assert "items.big" in result.error and json.loads(result.items) == {"small": [{"a": None}]}


def test_a_job_survives_being_stored():
    given = job(
        items={
            "a": {"selector": ".p", "fields": {"x": "::attr(id)", "y": {"selector": "b", "type": "Date"}}},
            "b": {"selector": "div::attr(data-page)", "json": "rows", "fields": {"x": "a.b", "y": {"regex": "a"}}},
        },
        follow=[".next", {"json": "cursor", "parameter": "after"}],
    )
    assert Job.model_validate(given.model_dump(mode="json")) == given


def one_item(**item):
    return {"items": {"p": {"selector": "p", "fields": {"a": "a"}} | item}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (one_item(fields={"URL": "a"}), "items.p.fields.URL.*such as link"),
        (one_item(fields={"position": "a"}), "such as rank"),
        (one_item(fields={"a": "a", "A": "a"}), "items.p.fields: SQL cannot tell a from A"),
        (one_item(fields={"a": "a >"}), "items.p.fields.a: 'a >' is not a CSS selector"),
        (one_item(fields={"a": "a,"}), "not a CSS selector"),
        (one_item(selector="ul\xa0li"), "items.p.selector: .* has a no-break space"),
        (one_item(fields={"a": "~ p"}), "items that follow"),
        (one_item(fields={"a": {"regex": "("}}), "items.p.fields.a.regex: not a regular expression"),
        (one_item(fields={"a": {"type": "float"}}), "items.p.fields.a.type.*'number'"),
        (one_item(selector="p["), "items.p.selector"),
        (one_item(selector=None), "items.p: give a selector, json or both"),
        (one_item(json="$.a"), "items.p.json: not a JMESPath expression; begin with a name"),
        (one_item(json="a", fields={"t": "@type"}), "items.p.fields.t.json.*double quotes"),
        (one_item(json="a[?size(b)]"), "no function size"),
        (one_item(json="length(a, b)"), "takes 1 argument"),
        (one_item(json="a", fields={"t": {"selector": "b"}}), "its field t takes json"),
        ({"items": dict.fromkeys("pP", one_item()["items"]["p"])}, "items: SQL cannot tell p from P"),
        ({"items": {"../p": one_item()["items"]["p"]}}, "cannot name a view"),
        ({"extract": {"a": {"attribute": "id"}}}, "extract.a: give a selector"),
        ({"follow": [{"selector": "a", "parameter": "p"}]}, "follow.0: parameter needs json"),
        ({"follow": [{"urls": "a"}]}, "follow.0: give a selector, json or both"),
        ({"follow": "true"}, "follow.0: give a selector or json, not true"),
        ({"items": one_item()["items"]["p"]}, "items: give the item a name"),
        (one_item(json="a", fields=["id"]), "items.p.fields: should be `name: value` lines"),
        ({"follow": ["//a"]}, "follow.0.selector.*XPath"),
    ],
)
def test_a_mistake_names_its_key(settings, message):
    with pytest.raises(BadInput, match=message):
        check_extraction(job(**settings))


@pytest.mark.parametrize(
    "script",
    [
        '{"@type": "Product", "name": "a"}',
        '[{"@type": "Shop"}, {"@type": "Product", "name": "a"}]',
        '{"@graph": [{"@type": "Shop"}, {"@type": "Product", "name": "a"}]}',
    ],
)
def test_the_manual_s_expression_finds_products_in_each_form_of_json_ld(script):
    expression = """[@, "@graph"][] | [?"@type" == 'Product']"""
    assert column("name", f"<script>{script}</script>", selector="script", json=expression) == ["a"]


def test_fields_work_on_a_page_whose_formatting_elements_are_renamed():
    page = "<p>" + "".join(f"<b id={n}>" for n in range(3000)) + "<p>x" * 3000 + "<div class=p><i>a</i></div>"
    assert column("> i", page) == ["a"]


@pytest.mark.parametrize(
    ("markup", "price"),
    [
        ("$19<sup>99</sup>", 19.99),
        ("<b>1.299</b> <span class=price-cents>50</span> €", 1299.5),
        ("<sup>$</sup>19.<sup>99</sup>", 19.99),
        ("$19<sup>.99</sup>", 19.99),
    ],
)
def test_raised_cents_are_a_fraction(markup, price):
    assert column({"type": "number"}, f"<p class=p>{markup}</p>") == [price]
