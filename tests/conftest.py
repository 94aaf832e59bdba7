import secrets
import ssl

import pytest
import trustme
from hypothesis import settings

import raycrawl
from raycrawl.cluster.session import ray_session
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, dotted
from tests.support.s3_server import BUCKET, s3_server
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return str(path)


@pytest.fixture
def tls_server(authority):
    """Starts a server whose certificate names a.test, offering the given protocols."""
    servers = []

    def start(*protocols):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("a.test").configure_cert(context)
        context.set_alpn_protocols(protocols or ["http/1.1"])
        servers.append(Server(tls=context))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray for a file of tests, started as laptop mode starts it."""
    with ray_session(None, dashboard=False, notify=print):
        yield


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")):
        yield


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.cluster)])
def anywhere(request, out):
    """The name of a new folder, in each kind of storage."""
    if request.param == "local":
        return str(out)
    request.getfixturevalue("s3")
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture
def crawl(shared_ray, out):
    def run(*seeds, retry_failed=False, **settings):
        job = ON_LOOPBACK | NO_DELAYS | {"seeds": list(seeds), "out": out} | dotted(settings)
        return raycrawl.crawl(job, retry_failed=retry_failed)

    return run
