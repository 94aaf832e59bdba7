"""The data of the React site, at any size, and the folder into which `make sites` builds all the sites."""

import json
import random
from pathlib import Path

BUILT = Path(__file__).with_name("dist")
NOT_BUILT = "the sites on real frameworks are not built; run `make sites`"

_WORDS = Path(__file__).with_name("words.txt").read_text().split()
_ROUTES_PER_CATEGORY = 25


def are_sites_built():
    return (BUILT / "built").exists()


class Shop:
    """A front page, a page of stores, categories and products, which make `routes` routes in all.

    `pages` maps the path of each route to the data that it shows.
    """

    def __init__(self, routes):
        self._chance = random.Random(0)
        self.pages = {}
        home = self._add("/", "Corner Shop", paragraphs=1, pictures=1)
        self._add("/stores", "Our stores", paragraphs=2, pictures=1)
        count = max(2, routes // _ROUTES_PER_CATEGORY)
        categories = [self._add_to("categories", paragraphs=1, pictures=1) for _ in range(count)]
        products = [self._add_to("products", paragraphs=3, pictures=2) for _ in range(routes - len(self.pages))]
        self._link(home, categories)
        for number, category in enumerate(categories):
            its_products = products[number::count]
            self._link(category, its_products)
            for product in its_products:
                self._link(product, [category, *self._chance.sample(products, min(4, len(products)))])

    def api(self):
        """Return the JSON for each path that the app asks for by GET."""
        pages = {"/home" if path == "/" else path: page for path, page in self.pages.items() if path != "/stores"}
        return {f"/api{path}.json": json.dumps(page) for path, page in pages.items()}

    def graphql(self):
        """Return the answer to the one query that the app sends to /graphql."""
        return json.dumps({"data": {"stores": self.pages["/stores"]}})

    def _add_to(self, folder, **sizes):
        title = self._phrase(4)
        return self._add(f"/{folder}/{title.lower().replace(' ', '-')}", title, **sizes)

    def _add(self, path, title, paragraphs, pictures):
        self.pages[path] = {
            "title": title,
            "pictures": [f"/pictures/{len(self.pages)}-{number}.png" for number in range(pictures)],
            "paragraphs": [" ".join(f"{self._phrase(14)}." for _ in range(4)) for _ in range(paragraphs)],
            "links": [],
        }
        return path

    def _link(self, source, targets):
        self.pages[source]["links"] = [{"path": path, "title": self.pages[path]["title"]} for path in targets]

    def _phrase(self, words):
        return " ".join(self._chance.choices(_WORDS, k=words)).capitalize()
