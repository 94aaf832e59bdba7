# Typed tables from a shop that needs a login, with no plug-in. docs/scraping.md walks through this job.
#   python -m tests.support.shop &
#   SHOP_USER=ada.buyer SHOP_PASSWORD='pu-erh & c0ffee' raycrawl crawl jobs/shop.yaml
#   raycrawl sql out/shop "select * from items.products"
seeds:
  - http://localhost:8000/
  - http://localhost:8000/api/offers
contact: you@example.test
out: out/shop
fetch:
  hosts:
    http://localhost:8000:
      form:
        url: /login
        fields: {user: "${SHOP_USER}", password: "${SHOP_PASSWORD}"}
        success: a.account
items:
  products:
    selector: .product
    fields:
      name: h2
      price: {selector: .price, type: number}
      badge: .badge
      added: {selector: time, type: date}
      link: {selector: a, attribute: href}
  offers:
    json: results
    fields:
      id: id
      price: {json: price.amount, type: number}
      in_stock: in_stock
  deals:
    urls: [/deals$]
    selector: .deal
    fields:
      name: h2
      price: {selector: .price, type: number}
  archive:
    selector: .old
    fields:
      tea: {regex: '^\w+'}
      year: {regex: '\d{4}', type: integer}
  stock:
    selector: "#stock tr"
    fields:
      town: td:nth-child(1)
      tea: td:nth-child(2)
      tins: {selector: "td:nth-child(3)", type: integer}
follow:
  - {json: cursor, parameter: after}
forms:
  submit: true
  allow: [/stock$]
