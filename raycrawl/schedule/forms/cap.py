"""What a search knows of the site's cap, which is the most results that it gives for one query."""

from raycrawl.schedule.forms.slices import Query


class Cap:
    """No site is asked for its cap, so the longest list so far stands for it.

    Sizes are compared loosely, because a page may have links that are neither its template nor its results.
    """

    def __init__(self) -> None:
        self.size = self._pages = 0
        self._long_sizes: set[int] = set()

    def take(self, query: Query) -> bool:
        """Take in a list that has grown. Return whether it is clearly longer than all before it."""
        is_longer = query.size > 1.2 * self.size
        self.size, self._pages = max(self.size, query.size), max(self._pages, query.pages_with_records)
        return is_longer

    def may_cut(self, query: Query) -> bool:
        return query.size >= 0.9 * self.size and query.pages_with_records >= self._pages

    def has_cut(self, query: Query) -> bool:
        """Judge a list that has been read to its end. A cap shows in a full last page, or in lists of one size."""
        if not self.may_cut(query):
            return False
        is_repeated = query.size in self._long_sizes
        self._long_sizes.add(query.size)
        # If the empty query were wrongly taken to be whole, the search would end.
        return not query.word or is_repeated or len(query.last_page) >= len(query.first_page)
