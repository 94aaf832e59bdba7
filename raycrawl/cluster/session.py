"""Joining a Ray cluster, or starting a private one that listens on loopback and contacts nobody."""

import importlib
import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from raycrawl.cluster.workers.process import raise_open_file_limit
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.scratch import PREFIX, Scratch
from raycrawl.store.files.storage import LocalStorage

_OBJECT_STORE_BYTES = 2**28  # Only links and leases pass through Ray's object store, so it can be small.
_MAX_TEMP_PATH = 35  # Ray adds about 65 characters, and the path of a Unix socket may have only 103.

# This is the environment for joining a cluster. By default Ray takes the shards' log lines for repeats, and hides them.
_JOINED = {"RAY_DEDUP_LOGS": "0"}
# This is the environment for a private Ray.
_LAPTOP = {
    # Without this, Ray looks for a route to a public resolver, and listens on that interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Without this, Ray uploads the working folder under `uv run`.
    "RAY_AUTH_MODE": "token",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge memory pages make parsing a little faster.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def import_ray(address: str | None) -> str | None:
    """Import Ray with the right environment, which it reads only then. Return the cluster to join, if any."""
    if address is None and _is_ray_job():
        address = os.environ.get("RAY_ADDRESS", "auto")
    with _environment(_JOINED if address else _LAPTOP):
        importlib.import_module("ray")
    return address


@contextmanager
def ray_session(address: str | None, *, dashboard: bool, notify: Callable[[str], None]) -> Iterator[str | None]:
    """Use the caller's Ray, or join the cluster at `address`, or start a private Ray and stop it afterwards.

    A private Ray runs with a HOME of its own. In that case this yields the user's HOME, which the workers go back to.
    In the other two it yields None.
    """
    raise_open_file_limit()
    address = import_ray(address)
    import ray

    if ray.is_initialized():
        yield None
    elif address:
        with _sigterm_kept(), _joined(address):
            yield None
    else:
        with _sigterm_kept(), _private_ray(dashboard, notify):
            yield os.environ.get("HOME") or str(Path.home())


def require_lasting_folder(folder: Folder) -> None:
    """Refuse an output folder that Ray would delete when the job ends."""
    if isinstance(folder.storage, LocalStorage) and "working_dir_files" in folder.storage.root.parts:
        raise BadInput(
            f"{folder.name} is inside the job's working folder, which Ray deletes afterwards: "
            "give s3://, or the absolute path of a folder that every node mounts"
        )


def _is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def _sigterm_kept() -> Iterator[None]:
    """`ray.init` replaces the caller's handler, and `ray.shutdown` does not put it back."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if before is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=_is_ray_job())
    except Exception as error:
        raise CrawlError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private_ray(dashboard: bool, notify: Callable[[str], None]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    short_enough = len(tempfile.gettempdir()) + len(f"/{PREFIX}12345678") <= _MAX_TEMP_PATH
    scratch = Scratch(None if short_enough else Path("/tmp"))
    home = scratch.path
    # Without this file in its HOME, a head asks the cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    was_cluster = ray_constants.ENABLE_RAY_CLUSTER
    try:
        with _environment(_LAPTOP | {"RAY_AUTH_TOKEN": token}):
            # The caller may have imported Ray, or used another cluster, before the environment was set.
            ray_constants.ENABLE_RAY_CLUSTER = False
            AuthenticationTokenLoader.instance().reset_cache()
            try:
                private = {"HOME": str(home), "TMPDIR": str(home), "PYTHONUSERBASE": site.getuserbase()}
                with _environment(private), _without_extra_daemons(not dashboard):
                    context = ray.init(
                        "local",
                        include_dashboard=dashboard,
                        num_gpus=0,
                        object_store_memory=_OBJECT_STORE_BYTES,
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                        _temp_dir=str(home),
                    )
            except Exception as error:
                raise CrawlError(f"cannot start Ray: {error}") from error
            if dashboard:
                (home / "token").write_text(token)
                notify(f"Ray dashboard: http://{context.dashboard_url} (its token is in {home / 'token'})")
            try:
                yield
            finally:
                ray.shutdown()
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_cluster
        AuthenticationTokenLoader.instance().reset_cache()
        scratch.remove()


@contextmanager
def _without_extra_daemons(wanted: bool) -> Iterator[None]:
    """Leave out the daemons that serve only the dashboard and the autoscaler: they are half of Ray's start-up.

    `ray.init` has no switch for them. If a later Ray renames these, it merely starts them again.
    """
    from ray._private import node, utils

    stand_ins: list[tuple[object, str, object]] = [
        (node.Node, "start_api_server", None),
        (node.Node, "start_monitor", None),
        (node.Node, "start_log_monitor", None),
        (utils, "get_dashboard_dependency_error", ImportError()),  # Ray's agent then loads no modules.
    ]
    with ExitStack() as stack:
        for owner, name, result in stand_ins:
            if wanted and hasattr(owner, name):
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, lambda *_arguments, result=result, **_options: result)
        yield


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
