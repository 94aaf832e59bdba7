"""Real web applications from Debian, filled with content and served on loopback.

Each is a context manager that yields a `ServedApp`. It keeps all its files in a temporary folder, and deletes them when
it ends. The Debian packages are dokuwiki, php-cli, php-xml, cgit and git.
"""

from tests.support.real_apps.cgit import cgit
from tests.support.real_apps.dokuwiki import dokuwiki
from tests.support.real_apps.served import NotInstalled, ServedApp

__all__ = ["APPS", "NotInstalled", "ServedApp", "cgit", "dokuwiki"]

APPS = {"dokuwiki": dokuwiki, "cgit": cgit}
