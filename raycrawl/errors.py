"""The errors that a user can act on. Their messages are written to be shown without a traceback."""


class CrawlError(Exception):
    """The crawl could not go on."""


class BadInput(CrawlError):
    """A job, seed list, folder or query is wrong."""
