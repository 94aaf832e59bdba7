"""Dotted keys and mistakes within items, follow rules, forms and logins."""

import pytest

from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import assign, make_job, read_job_file

SHOP = """\
items:
  products:
    selector: .product
    fields:
      name: h2
      price: {selector: .price, type: number}
      link: {selector: a, attribute: href}
  offers:
    json: results
    fields: {id: id, price: price.amount}
follow:
  - {json: next_url}
  - {json: cursor, parameter: after}
fetch:
  hosts:
    https://shop.test:
      form: {url: /login, fields: {user: "${SHOP_USER}", password: "${SHOP_PASSWORD}"}, success: a.account}
forms:
  submit: true
"""


@pytest.fixture
def shop(tmp_path):
    def job_with(*assignments):
        (tmp_path / "job.yaml").write_text(SHOP)
        settings = read_job_file(tmp_path / "job.yaml")
        for assignment in assignments:
            assign(settings, assignment)
        return make_job(settings)

    return job_with


def test_the_whole_job_loads(shop):
    job = shop()
    assert job.items["products"].fields["price"].type == "number"
    assert job.items["offers"].fields["price"].json_path == "price.amount"
    assert [(rule.json_path, rule.parameter) for rule in job.follow] == [("next_url", None), ("cursor", "after")]
    assert job.fetch.hosts["https://shop.test"].form.fields == {"user": "${SHOP_USER}", "password": "${SHOP_PASSWORD}"}
    assert job.forms.submit is True
    assert make_job(job.model_dump(mode="json")) == job


def test_set_changes_one_value_and_leaves_its_neighbours(shop):
    job = shop(
        "items.products.fields.name.regex=\\w+",
        "items.products.fields.link=",
        "items.offers.fields.id.type=integer",
        "follow.1.parameter=from",
        "follow.2.selector=a.next",
        "forms.values.search.text=[a, 1]",
        "fetch.hosts.https://shop.test.form.fields.user.name=me",
        "fetch.hosts.a.form.test.own=true",
    )
    products, offers = job.items["products"].fields, job.items["offers"].fields
    assert (list(products), products["name"].selector, products["name"].regex) == (["name", "price"], "h2", "\\w+")
    assert (offers["id"].json_path, offers["id"].selector, offers["id"].type) == ("id", None, "integer")
    assert (job.follow[1].json_path, job.follow[1].parameter, job.follow[2].selector) == ("cursor", "from", "a.next")
    assert (job.forms.submit, job.forms.values) == (True, {"search.text": ["a", "1"]})
    assert list(job.fetch.hosts["https://shop.test"].form.fields) == ["user", "password", "user.name"]
    assert job.fetch.hosts["a.form.test"].own
    assert list(shop("items.offers=").items) == ["products"]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("items.products.selecter=li", "unknown job key items.products.selecter; .*did you mean selector"),
        ("items.products.fields.price={selector: b, typ: date}", "fields.price.typ; .*did you mean type"),
        ("items.products.fields.price.typ=date", "fields.price.typ; .*did you mean type"),
        ("items.products.fields.price.type=money", "fields.price.type: .*'number'"),
        ("items.new.selector=li", "items.new.fields: this key is required"),
        ("follow.0.param=x", "follow.0.param; the keys there are selector, json, .*did you mean parameter"),
        ("follow.json=x", "follow is a list, so name an entry by its number, from 0 to 2"),
        ("follow.5.json=x", "from 0 to 2"),
        ("forms.sumbit=true", "did you mean forms.submit"),
        ("fetch.hosts.https://shop.test.form.feilds=hunter2", "form.feilds; .*did you mean fields"),
        ("fetch.hosts.https://shop.test.form.fields=hunter2", "form.fields: "),
        ("fetch.hosts.https://shop.test.form=hunter2", "form: should be a section"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_repeated(shop, assignment, message):
    with pytest.raises(BadInput, match=message) as error:
        shop(assignment)
    assert "hunter2" not in str(error.value)
