"""A Ray of our own, which listens on loopback and contacts nobody."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from raycrawl.cluster.laptop.daemons import (
    LEAN_SETTINGS,
    SETTINGS,
    changed_daemons,
    earlier_settings_overruled,
    killing_at_shutdown,
)
from raycrawl.cluster.laptop.fork_server import fork_server
from raycrawl.cluster.laptop.worker_stub import SOCKET_VARIABLE
from raycrawl.errors import CrawlError
from raycrawl.store.files.scratch import PREFIX, Scratch

_OBJECT_STORE_BYTES = 2**28  # Only links and leases pass through Ray's object store, so it can be small.
_MAX_TEMP_PATH = 35  # Ray adds about 65 bytes, and the path of a Unix socket may have only 103.
_CAN_FORK = sys.platform == "linux"  # The system libraries of macOS may crash in a forked process.

ENVIRONMENT = {
    # Without this, Ray looks for a route to a public resolver, and listens on that interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Without this, Ray uploads the working folder under `uv run`.
    "RAY_AUTH_MODE": "token",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge memory pages make parsing a little faster.
    # Arrow's own allocator returns the Parquet writer's buffers to the kernel, and faults them in for each row group.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class PrivateRay:
    """A Ray that starts in two steps. Making this object starts the fork server, and `running` starts the rest.

    Ray's processes get a temporary folder as their HOME, and the driver keeps the user's own. The folder and the fork
    server last until `stack` is closed.
    """

    def __init__(self, stack: ExitStack) -> None:
        # Such a hook gives every job a runtime environment. That needs Ray's agent, and workers that start afresh.
        self._has_runtime_env = "RAY_RUNTIME_ENV_HOOK" in os.environ
        self._forks_workers = _CAN_FORK and not self._has_runtime_env
        self._token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
        self._for_all = ENVIRONMENT | {"RAY_AUTH_TOKEN": self._token}
        try:
            short_enough = len(os.fsencode(f"{tempfile.gettempdir()}/{PREFIX}12345678")) <= _MAX_TEMP_PATH
            scratch = Scratch(None if short_enough else Path("/tmp"))
            stack.callback(lambda: scratch.remove())  # This holds on to `scratch`, whose collection would remove it.
            home = self._home = scratch.path
            # Without this file in its HOME, a head asks the cloud metadata addresses where it is running.
            (home / "ray_bootstrap_config.yaml").write_text("{}\n")
            self._for_daemons = {
                "HOME": str(home),
                "TMPDIR": str(home),
                "PYTHONUSERBASE": site.getuserbase(),
                SOCKET_VARIABLE: str(home / "workers"),
            }
            if self._forks_workers:
                stack.enter_context(fork_server(home / "workers", os.environ | self._for_all | self._for_daemons))
        except OSError as error:
            raise CrawlError(f"cannot start Ray: {error}") from error

    @contextmanager
    def running(self, dashboard: bool, notify: Callable[[str], None]) -> Iterator[None]:
        import ray

        with environment(self._for_all), earlier_settings_overruled():
            try:
                dashboard_url = self._start(dashboard)
                if dashboard:
                    (self._home / "token").write_text(self._token)
                    notify(f"Ray dashboard: http://{dashboard_url} (its token is in {self._home / 'token'})")
                yield
            finally:
                # Forked workers end with their server. Any other process is ended by a raylet that has time.
                with killing_at_shutdown() if self._forks_workers and not dashboard else nullcontext():
                    ray.shutdown()

    def _start(self, dashboard: bool) -> str | None:
        """Start Ray, and return the address of its dashboard."""
        import ray

        is_lean = not (dashboard or self._has_runtime_env)
        try:
            with environment(self._for_daemons), changed_daemons(is_lean=is_lean, forks_workers=self._forks_workers):
                context = ray.init(
                    "local",
                    include_dashboard=dashboard,
                    num_gpus=0,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    _temp_dir=str(self._home),
                    _system_config=dict(LEAN_SETTINGS if is_lean else SETTINGS),
                )
        except Exception as error:
            raise CrawlError(f"cannot start Ray: {error}") from error
        return context.dashboard_url


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables, and afterwards put back what was there."""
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
