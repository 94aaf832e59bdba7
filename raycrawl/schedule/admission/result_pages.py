"""The result pages of forms, as admission needs to know them."""

from raycrawl.records.outcomes import Refusal, Skip
from raycrawl.records.requests import Request
from raycrawl.web.forms.results import ResultLinks


class ResultPages(dict[str, ResultLinks]):
    """The URL of each result page that a search has asked for, with the rules for its links.

    A result page's links to other result pages are refused, until the search asks for one. Its other links are records.
    """

    def refusal(self, request: Request) -> Refusal | None:
        links = self.get(request.via or "")
        if links is None or request.hops or request.url in self or not request.rules.is_page:
            return None
        if links.is_navigation(request.via or "", request.url):
            return Refusal(
                Skip.RESULT_PAGE, "another page, order or facet of a form's results, with no new records expected"
            )
        return None

    def exempts(self, request: Request) -> bool:
        """Whether it is a result page or a record, which trap control and learned parameters must leave alone."""
        if request.url in self:
            return True
        links = self.get(request.via or "")
        # A link that echoes the query is one of many to its record, so there the usual guesses are wanted.
        return links is not None and links.record_of(request.via or "", request.url) == request.url
