"""When a form has stopped yielding. A *yield* is a number of new records, as a share of a full page."""

from raycrawl.schedule.forms.records import RecordSet

_WINDOW = 50  # The recent yield is the mean over at least this many requests.
_BEST_PAGES = 10

# The site should not serve more than about one result page for three records, with ten to a page. While the search
# stays above that mean yield, it goes on down to the least yield. Otherwise it stops at the poor one.
_MEAN_YIELD, _LEAST_YIELD, _POOR_YIELD = 0.31, 0.015, 0.1


class StopRule:
    """Decides whether one form is worth another request. Give `take` the number of new records in each answer."""

    def __init__(self, records: RecordSet) -> None:
        self._records = records
        self._found = [0]  # This is the number of records after each answer.
        self._best_pages: list[int] = []  # These are the most new records that single pages have brought.

    def take(self, new_records: int) -> None:
        self._found.append(self._found[-1] + new_records)
        if new_records:
            self._best_pages = sorted([*self._best_pages, new_records], reverse=True)[:_BEST_PAGES]

    def least_yield(self, requests: int) -> float | None:
        """What a request must promise, or None if the recent requests have not kept such promises."""
        # Links that records share, such as those to categories, swell a page but are soon known.
        page_size = self._best_pages[-1] if len(self._best_pages) == _BEST_PAGES else self._records.page_size
        is_costly = self._found[-1] < _MEAN_YIELD * page_size * requests
        least = _POOR_YIELD if is_costly and requests > _WINDOW else _LEAST_YIELD
        window = _WINDOW if is_costly else max(_WINDOW, requests // 4)
        if len(self._found) > window and self._found[-1] - self._found[-window - 1] < least * page_size * window:
            return None
        return least
