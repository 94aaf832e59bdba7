"""A real S3 server on loopback: SeaweedFS."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest
from pyarrow import fs

from raycrawl.store.files.folder import Folder
from tests.support.jobs import PATIENCE
from tests.support.processes import family, free_port, send, until

BUCKET = "crawls"
KEY, SECRET = "test-key", "test-secret"


@contextmanager
def s3_server(folder):
    """Yield the server's process, and the environment variables that lead to it. They are also set in this process."""
    if not (weed := shutil.which("weed")):
        pytest.skip("the S3 tests need `weed` on the PATH: conda-forge's seaweedfs has it")
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "no_proxy": "127.0.0.1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "credentials"),
        "AWS_CONFIG_FILE": str(folder / "config"),
    }
    flags = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false", "-dir=."]
    flags += ["-master.volumeSizeLimitMB=64", "-volume.max=100", *(f"-{name}={port}" for name, port in ports.items())]
    with (folder / "log").open("w") as log, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        process = psutil.Popen(
            [weed, "server", *flags], cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT
        )
        try:
            until(lambda: process.poll() is not None or _make_bucket(environment["AWS_ENDPOINT_URL"]))
            assert process.poll() is None, (folder / "log").read_text()
            # An early write can stall for 15 seconds, so make one here, where it cannot upset a test's timing.
            root = Folder(f"s3://{BUCKET}")
            root.outages.wait_for(PATIENCE, print)
            root.write_json("warm", [])
            yield process, environment
        finally:
            send(family(process))


def _make_bucket(endpoint):
    options = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1", "endpoint_override": endpoint}
    s3 = fs.S3FileSystem(**options, allow_bucket_creation=True, retry_strategy=fs.AwsStandardS3RetryStrategy(1))
    with suppress(OSError):
        s3.create_dir(BUCKET)
        with s3.open_output_stream(f"{BUCKET}/ready") as file:
            file.write(b"ready")
        return True
    return False
