"""Whether a search box may be left empty. If it may, that query lists all the records of a slice."""

from raycrawl.schedule.forms.slices import Query

_TRIES = 3  # After so many empty queries, and none with results, the box is taken to need a word.


class EmptyQuery:
    """What one form has shown about empty queries. `works` is true once one has given records, until it is refuted."""

    def __init__(self) -> None:
        self.works, self._misses, self._is_refuted = False, 0, False

    @property
    def is_refused(self) -> bool:
        return self._is_refuted or (not self.works and self._misses >= _TRIES)

    def take(self, *, has_records: bool) -> None:
        self.works = not self._is_refuted and (self.works or has_records)
        self._misses += 0 if has_records else 1

    def is_refuted_by(self, query: Query, empty: Query | None) -> bool:
        """A word cannot match more than the empty query of its slice. If it does, that page had only suggestions."""
        if not (self.works and empty and empty.pages == 1 and query.size > 2 * empty.size):
            return False
        self.works, self._is_refuted = False, True
        return True
