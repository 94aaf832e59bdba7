"""The farm's nginx and DNS servers, and the measurement of one command that crawls them."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from ipaddress import IPv4Address
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil
import trustme

from raycrawl.cluster.workers.process import raise_open_file_limit
from tests.benchmarks.farm.access_log import LOG_FORMAT, judge
from tests.benchmarks.farm.sites import Site
from tests.benchmarks.support.nginx_process import running
from tests.benchmarks.support.prerequisites import require_program
from tests.benchmarks.support.usage import Usage, cpu_seconds
from tests.support.dns_server import DnsServer
from tests.support.processes import family, free_port, send

_FIRST_ADDRESS = IPv4Address("127.1.0.1")
_LONGEST_CRAWL = 3600

# Every path is relative to the farm's own folder, so nginx writes nothing that would need root.
_CONFIGURATION = """
    daemon off; master_process off; pid nginx.pid; error_log stderr crit;
    events {{ worker_connections {connections}; }}
    http {{
        client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
        uwsgi_temp_path temp; scgi_temp_path temp;
        log_format farm '{log_format}';
        access_log access.log farm buffer=1m;
        types {{ "text/html; charset=utf-8" html; text/plain txt; }}
        gzip_static on;
        open_file_cache max=4000;
        ssl_protocols TLSv1.2 TLSv1.3;
        {servers}
    }}"""


class Host(NamedTuple):
    name: str
    address: str
    site: Site
    entry: str


class Farm:
    """Serves `hosts` hosts, which take the `sites` in turn. Use it as a context manager.

    A crawler that can be given a DNS server asks `nameserver` for the names in `seeds()`. Any other crawler starts from
    `seeds(by_address=True)`. With `tls`, each host has a certificate from the authority in `ca_file`.
    """

    def __init__(self, sites, hosts, *, tls=False):
        self._nginx = require_program("nginx", "nginx-light")
        self.hosts = [
            Host(
                f"{site.name}{number}.test",
                str(_FIRST_ADDRESS + number),
                site,
                site.entries[number % len(site.entries)],
            )
            for number, site in zip(range(hosts), cycle(sites))
        ]
        self._tls, self._port = tls, free_port()

    def __enter__(self):
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="farm-")))
            self.ca_file = self._write_certificates() if self._tls else None
            self._write_configuration()
            self.nameserver = stack.enter_context(DnsServer({host.name: [host.address] for host in self.hosts})).address
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def seeds(self, *, by_address=False, hosts=None):
        """Return the path of a file that lists the entry of each host, or of each of the first `hosts`."""
        scheme, path = "https" if self._tls else "http", self._home / "seeds.txt"
        with path.open("w") as file:
            for host in self.hosts[:hosts]:
                print(f"{scheme}://{host.address if by_address else host.name}:{self._port}{host.entry}", file=file)
        return path

    def pages(self, hosts=None):
        """Count the pages of all hosts, or of the first `hosts`."""
        return sum(host.site.pages for host in self.hosts[:hosts])

    def measure(self, command, env=None):
        """Run a crawler to its end, and return its figures. Exit with the crawler's output if it fetched nothing.

        The command runs in the farm's folder, so that Python imports nothing from the current one.
        """
        output = self._home / "crawler.log"
        with self.serving() as nginx, output.open("w") as file:
            began, cpu_before = time.time(), _cpu_apart_from(nginx)
            crawler = psutil.Popen(command, cwd=self._home, env=env, stdout=file, stderr=subprocess.STDOUT)
            try:
                usage = Usage(crawler.pid)
                status = crawler.wait(_LONGEST_CRAWL)
            finally:
                send(family(crawler))
            ended, cpu = time.time(), _cpu_apart_from(nginx) - cpu_before
        verdict, seconds = self.verdict(), ended - began
        first_response, last_response = verdict.span
        if not verdict.pages:
            sys.exit(f"{' '.join(map(str, command))}\nfetched nothing:\n{output.read_text()[-3000:]}")
        return {
            "exit": status,
            "pages": verdict.pages,
            "repeats": verdict.repeats,
            "requests": verdict.requests,
            "least_gap_s": verdict.least_gap,
            "wall_s": round(seconds, 1),
            "to_first_request_s": round(first_response - began, 2),
            "after_last_request_s": round(ended - last_response, 2),
            "pages_per_s": round(verdict.pages / seconds, 1),
            "pages_per_cpu_s": round(verdict.pages / cpu) if cpu > 0 else None,
            "cpu_s": {role: round(used, 1) for role, used in usage.cpu().items()},
            "gb": round(usage.peak / 1e9, 2),
        }

    def serving(self):
        return running(self._nginx, self._home, "The farm needs all of 127.0.0.0/8 on loopback, as Linux has it.")

    def verdict(self):
        """Judge the requests of the last `serving`."""
        return judge((self._home / "access.log").read_text().splitlines())

    def _write_certificates(self):
        authority = trustme.CA()
        for host in self.hosts:
            certificate = authority.issue_cert(host.name, host.address)
            certificate.private_key_and_cert_chain_pem.write_to_path(self._home / f"{host.name}.pem")
        authority.cert_pem.write_to_path(self._home / "ca.pem")
        return self._home / "ca.pem"

    def _write_configuration(self):
        # nginx inherits the raised limit. Each host takes one socket to listen on, and one for each connection.
        connections = min(raise_open_file_limit(), 1024 + 5 * len(self.hosts))
        servers = "\n".join(map(self._server_block, self.hosts))
        configuration = _CONFIGURATION.format(connections=connections, log_format=LOG_FORMAT, servers=servers)
        (self._home / "nginx.conf").write_text(configuration)

    def _server_block(self, host):
        """Each host listens on its own address, since a wildcard would open the farm to other machines."""
        listen = f"listen {host.address}:{self._port}"
        if self._tls:
            listen += f" ssl; ssl_certificate {host.name}.pem; ssl_certificate_key {host.name}.pem"
        return f'server {{ {listen}; root "{host.site.root}"; }}'


def _cpu_apart_from(nginx):
    """Return the CPU seconds that the whole machine has used, less those of nginx and of this process.

    A crawler's own processes come and go, so adding up their times would miss some.
    """
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system + machine.irq + machine.softirq
    return busy - cpu_seconds(nginx) - cpu_seconds(psutil.Process())
