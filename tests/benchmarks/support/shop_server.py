"""nginx, serving the React shop as a static host does: compressed, with cache headers, and one page for any route."""

import gzip
import random
import shutil
from typing import NamedTuple

from matplotlib.image import imsave

from tests.benchmarks.support.nginx_process import running
from tests.benchmarks.support.prerequisites import require_program
from tests.sites.shop import BUILT
from tests.support.processes import free_port

# nginx refuses a POST to a file with 405, and `error_page` turns that into a GET of the same file.
_CONFIGURATION = """
    daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
    http {{
        client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        log_format shop '$msec $request_uri';
        access_log access.log shop buffer=1m;
        types {{
            text/html html; text/plain txt; text/css css; text/javascript js; application/json json;
            image/png png; image/svg+xml svg; font/woff woff; font/woff2 woff2;
        }}
        default_type application/json;
        gzip_static on;
        server {{
            listen 127.0.0.1:{port};
            root site;
            location / {{ add_header Cache-Control no-cache; try_files $uri /index.html; }}
            location /assets/ {{ add_header Cache-Control "public, max-age=31536000, immutable"; }}
            location /pictures/ {{ add_header Cache-Control "public, max-age=86400"; try_files /picture.png =404; }}
            location /api/ {{ add_header Cache-Control no-cache; }}
            location = /graphql {{ add_header Cache-Control no-store; error_page 405 =200 /graphql; }}
        }}
    }}"""


class LoggedRequest(NamedTuple):
    at: float  # This is a Unix time.
    path: str


class ShopServer:
    """Writes the shop's files into the empty folder `home`, and serves them during each `serving`."""

    def __init__(self, shop, home):
        self._nginx, self._home, self.port = require_program("nginx", "nginx-light"), home, free_port()
        site = shutil.copytree(BUILT / "react", home / "site")
        files = shop.api() | {"/graphql": shop.graphql(), "/robots.txt": "User-agent: *\nDisallow: /basket\n"}
        for path, text in files.items():
            (site / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (site / path[1:]).write_text(text)
        for file in [path for path in site.rglob("*") if path.suffix in (".html", ".css", ".js", ".json")]:
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        chance = random.Random(0)
        imsave(site / "picture.png", [[chance.random() for _ in range(120)] for _ in range(90)])
        (home / "nginx.conf").write_text(_CONFIGURATION.format(port=self.port))

    def serving(self):
        return running(self._nginx, self._home)

    def requests(self):
        """Return the requests of the last `serving`, which must have ended."""
        lines = (line.split(" ", 1) for line in (self._home / "access.log").read_text().splitlines())
        return [LoggedRequest(float(at), path) for at, path in lines]
