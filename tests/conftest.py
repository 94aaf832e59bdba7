import gc
import os
import secrets
import ssl

import pytest
import trustme
from hypothesis import settings

import raycrawl
from raycrawl.cluster.session import ray_session
from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, dotted
from tests.support.processes import free_port
from tests.support.s3_proxy import S3Proxy
from tests.support.s3_server import BUCKET, s3_server
from tests.support.server import Server

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

# Ray lowers the priority of its workers, so the tests that run beside a crawl would starve it.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# The idle threads of numpy's BLAS spin, and take a core from the other processes of a parallel run.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# These files take longest, so they start first and the short ones fill the gaps at the end. Only one of the first four
# starts several Ray nodes, since nodes that start together can miss Ray's time limit.
LONGEST_FILES = [
    "tests/cluster/recrawl/test_recrawl.py",
    "tests/cluster/recovery/test_kill.py",
    "tests/cluster/recovery/test_chaos.py",
    "tests/cluster/crawl/test_orders.py",
    "tests/cluster/crawl/test_crawl.py",
    "tests/cluster/deployment/test_jobs.py",
    "tests/cluster/recovery/test_recovery.py",
    "tests/cluster/recovery/test_large_resume.py",
    "tests/cli/test_laptop.py",
    "tests/cluster/deployment/test_python.py",
    "tests/cluster/recrawl/test_recrawl_kill.py",
    "tests/cluster/rendering/test_rendering.py",
    "tests/cluster/crawl/test_shop.py",
    "tests/cluster/crawl/test_guesses.py",
    "tests/cluster/crawl/test_real_web.py",
    "tests/cluster/crawl/test_politeness.py",
    "tests/cluster/crawl/test_payloads.py",
    "tests/cluster/test_dokuwiki.py",
    "tests/cluster/test_extraction.py",
    "tests/store/tables/test_merge.py",
    "tests/analysis/report/test_report.py",
    "tests/schedule/guesses/test_traps.py",
    "tests/cli/test_export.py",
    "tests/cluster/test_released_formats.py",
    "tests/cluster/crawl/test_logins.py",
    "tests/cluster/rendering/test_frameworks.py",
    "tests/analysis/coverage/test_coverage.py",
    "tests/store/files/test_claim.py",
]


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


def pytest_make_parametrize_id(val, argname):
    """Every process of a parallel run must give a test the same name, and gzipped bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    gc.freeze()  # The modules and tests last for the whole run, so no collection needs to go through them.


@pytest.fixture
def server():
    with Server(port=free_port()) as server:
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


@pytest.fixture(scope="session")
def shared_ray():
    """One Ray for all the tests of this process, started as laptop mode starts it."""
    with ray_session(None, dashboard=False, notify=print):
        yield


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")):
        yield


@pytest.fixture
def s3_proxy(s3, monkeypatch):
    """A proxy that can make the S3 server fail. The environment leads to it."""
    with S3Proxy(os.environ["AWS_ENDPOINT_URL"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def s3_out(s3):
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.cluster)])
def anywhere(request, out):
    """The name of a new folder, in each kind of storage."""
    return str(out) if request.param == "local" else request.getfixturevalue("s3_out")


@pytest.fixture
def crawl(shared_ray, out):
    def run(*seeds, retry_failed=False, **settings):
        job = ON_LOOPBACK | NO_DELAYS | {"seeds": list(seeds), "out": out} | dotted(settings)
        return raycrawl.crawl(job, retry_failed=retry_failed)

    return run
