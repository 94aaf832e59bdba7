"""Helpers that write lines of an access log, and run `raycrawl logs` on them."""

import json
from datetime import UTC, datetime, timedelta, timezone

from typer.testing import CliRunner

from raycrawl.cli.main import app

START = datetime(2026, 3, 1, tzinfo=UTC)
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
GOOGLE = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
BING = "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"


def line(at=0, path="/", agent=BROWSER, address="192.0.2.1", status=200, size=1000, method="GET", zone=0):
    """Return a line in the Combined format, for a request made `at` seconds after `START`."""
    when = (START + timedelta(seconds=int(at))).astimezone(timezone(timedelta(hours=zone)))
    return f'{address} - - [{when:%d/%b/%Y:%H:%M:%S %z}] "{method} {path} HTTP/1.1" {status} {size} "-" "{agent}"\n'


def figures(*arguments):
    """Return the JSON of `raycrawl logs` with these arguments, with the crawlers keyed by their names."""
    result = CliRunner().invoke(app, ["logs", *map(str, arguments), "--format=json"], catch_exceptions=False)
    found = json.loads(result.stdout)
    return found | {"crawlers": {crawler["name"]: crawler for crawler in found["crawlers"]}}
