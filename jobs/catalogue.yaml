# A table of products, with one product a page. Typed fields convert the price, and the availability in JSON-LD.
#   raycrawl crawl jobs/catalogue.yaml
#   raycrawl export out/catalogue --csv products.csv --query "select url, name, price, in_stock, tags, image from pages where name is not null"
seeds: [https://shop.example.test/]
contact: you@example.test
out: out/catalogue
scope:
  exclude: [/basket]
extract:
  name: .product h1
  price: {selector: .product .price, type: number}
  in_stock: {selector: 'script[type="application/ld+json"]', json: offers.availability, type: boolean}
  tags: {selector: .product .tags li, many: true}
  image: {selector: .product img, attribute: src}
