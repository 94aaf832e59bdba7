"""What happens before a private Ray starts, and after it has ended. No test here starts one."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import ray

from raycrawl.cluster.laptop import worker_stub
from raycrawl.cluster.laptop.private_ray import PrivateRay
from raycrawl.cluster.session import RayLauncher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


@pytest.fixture
def temporary_folder(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def test_a_ray_that_never_starts_leaves_no_process_and_no_folder(temporary_folder):
    before = set(psutil.Process().children())
    with ExitStack() as stack:
        PrivateRay(stack)
        [server] = set(psutil.Process().children()) - before
        assert list(temporary_folder.glob("*/workers"))
    assert not server.is_running()
    assert list(temporary_folder.iterdir()) == []


def test_workers_that_need_a_runtime_environment_are_not_forked(temporary_folder, monkeypatch):
    monkeypatch.setenv("RAY_RUNTIME_ENV_HOOK", "company.hook")
    with ExitStack() as stack:
        PrivateRay(stack)
        [home] = temporary_folder.iterdir()
        assert not (home / "workers").exists()


def test_a_temporary_folder_with_too_many_bytes_for_a_socket_is_not_used(temporary_folder, monkeypatch):
    (folder := temporary_folder / "一時用").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with ExitStack() as stack:
        PrivateRay(stack)
        assert list(folder.iterdir()) == []


def test_a_ray_that_a_plugin_starts_while_the_input_is_checked_is_used(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with RayLauncher(None) as launcher:
        monkeypatch.setattr(ray, "is_initialized", lambda: True)
        with launcher.session(dashboard=False, notify=print) as home:
            assert home is None


def test_a_stub_that_has_outlived_its_raylet_starts_no_worker(tmp_path):
    environment = os.environ | {worker_stub.SOCKET_VARIABLE: str(tmp_path / "gone"), "RAY_RAYLET_PID": "0"}
    done = subprocess.run([sys.executable, worker_stub.__file__], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
