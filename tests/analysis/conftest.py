import json

import pytest

import raycrawl
from tests.support.dns_server import DnsServer
from tests.support.faulty_site import plant_faults
from tests.support.jobs import ON_LOOPBACK, run
from tests.support.server import Server


@pytest.fixture(scope="session")
def faulty(shared_ray, tmp_path_factory):
    """A real crawl of the site with planted faults, and its server."""
    out = tmp_path_factory.mktemp("faulty") / "out"
    with Server() as server, DnsServer({"private.test": ["10.0.0.1"]}) as dns:
        settings = {
            "seeds": [plant_faults(server)],
            "out": out,
            "scope": {"mode": "any", "suffixes": ["test"], "exclude": ["/excluded"]},
            "fetch": {"timeout": 2, "retries": 0, "max_bytes": 100_000},
            "politeness": {"delay": 0.05, "latency_factor": 0, "address_delay": 0},
            "network.hosts": {"a.test": "127.0.0.1", "*.b.test": "127.0.0.1"},
            "network.nameservers": [dns.address],
        }
        raycrawl.crawl(ON_LOOPBACK | settings)
    return out, server


@pytest.fixture(scope="session")
def faulty_report(faulty):
    done = run("report", faulty[0], "--format=json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
