"""Using the caller's Ray, joining a cluster, or starting a private Ray."""

import importlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from raycrawl.cluster.laptop.private_ray import ENVIRONMENT, PrivateRay, environment
from raycrawl.cluster.workers.process import raise_open_file_limit
from raycrawl.errors import BadInput, CrawlError
from raycrawl.store.files.folder import Folder
from raycrawl.store.files.storage import LocalStorage

# This is the environment for joining a cluster. By default Ray takes the shards' log lines for repeats, and hides them.
_JOINED = {"RAY_DEDUP_LOGS": "0"}


class RayLauncher(ExitStack):
    """Gets a Ray in two steps, so that a private Ray's workers do their imports while the command checks its input.

    Make it as early as possible, as a context manager, and enter `session` when Ray is needed. `address` is the
    cluster to join, if there is one.
    """

    def __init__(self, address: str | None) -> None:
        super().__init__()
        raise_open_file_limit()
        self.address = _cluster_address(address)
        has_ray = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        self._private = None if has_ray or self.address else PrivateRay(self)

    @contextmanager
    def session(self, *, dashboard: bool, notify: Callable[[str], None]) -> Iterator[str | None]:
        """Use the caller's Ray, or join the cluster, or start a private Ray and stop it afterwards.

        A private Ray runs with a HOME of its own. In that case this yields the user's HOME, which the workers go back
        to. In the other two it yields None.
        """
        import_ray(self.address)
        import ray

        # This is asked again, because a plug-in may have started Ray as it was imported.
        if ray.is_initialized():
            yield None
        elif self.address:
            with _sigterm_kept(), _joined(self.address):
                yield None
        else:
            self._private = self._private or PrivateRay(self)
            with _sigterm_kept(), self._private.running(dashboard, notify):
                yield os.environ.get("HOME") or str(Path.home())


@contextmanager
def ray_session(address: str | None, *, dashboard: bool, notify: Callable[[str], None]) -> Iterator[str | None]:
    """Take both steps of a `RayLauncher` at once."""
    with RayLauncher(address) as launcher, launcher.session(dashboard=dashboard, notify=notify) as home:
        yield home


def import_ray(address: str | None) -> None:
    """Import Ray with the right environment, which it reads only then."""
    with environment(_JOINED if _cluster_address(address) else ENVIRONMENT):
        importlib.import_module("ray")


def require_lasting_folder(folder: Folder) -> None:
    """Refuse an output folder that Ray would delete when the job ends."""
    if isinstance(folder.storage, LocalStorage) and "working_dir_files" in folder.storage.root.parts:
        raise BadInput(
            f"{folder.name} is inside the job's working folder, which Ray deletes afterwards: "
            "give s3://, or the absolute path of a folder that every node mounts"
        )


def _cluster_address(given: str | None) -> str | None:
    return os.environ.get("RAY_ADDRESS", "auto") if given is None and _is_ray_job() else given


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
