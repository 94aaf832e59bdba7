"""raycrawl as a library, in a program of the user's own."""

import re
import subprocess
import sys

import pytest

from tests.support.jobs import NO_DELAYS, ON_LOOPBACK, PATIENCE, ROOT
from tests.support.ray_cluster import RayCluster
from tests.support.server import page

pytestmark = pytest.mark.cluster

RECIPES = dict(re.findall(r"^## (.+?)\n[^#]*?```python\n(.+?)```", (ROOT / "docs/python.md").read_text(), re.M | re.S))


@pytest.fixture
def program(server, tmp_path):
    server.add("a.test", {"/": page("/2"), "/2": page()})
    job = ON_LOOPBACK | NO_DELAYS | {"seeds": server.url("a.test"), "out": "out"}

    def run(code, **options):
        arguments = [sys.executable, "-c", f"import raycrawl\njob = {job!r}\n{code}"]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_twice_in_one_process_within_an_event_loop_as_in_a_notebook_and_on_a_thread(program):
    code = """if True:
        import asyncio, os, signal
        async def cells():
            state = lambda: (dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
            print(raycrawl.crawl(job).pages)
            before = state()
            print(raycrawl.crawl(job | {"out": "second"}).pages, state() == before)
            print((await asyncio.to_thread(raycrawl.crawl, job | {"out": "third"})).pages)
        asyncio.run(cells())"""
    assert program(code) == ["2", "2 True", "2"]


def test_under_uv_run_in_a_program_that_has_imported_ray_itself(program):
    code = """if True:
        import os
        os.environ.pop("RAY_ENABLE_UV_RUN_RUNTIME_ENV", None)
        from ray._private.runtime_env import uv_runtime_env_hook
        uv_runtime_env_hook._get_uv_run_cmdline = lambda: ["uv", "run", "program.py"]
        print(raycrawl.crawl(job).pages)"""
    assert program(code) == ["2"]


def test_in_the_callers_ray_which_goes_on_to_run_the_recipes(program, tmp_path):
    code = f"import ray\nray.init(ADDRESS)\nraycrawl.crawl(job)\n{RECIPES['pandas']}{RECIPES['Ray Data']}"
    code += "print(len(frame), sorted(row['words'] for row in counted.take_all()))"
    with RayCluster(2) as cluster:
        assert program(code.replace("ADDRESS", repr(cluster.address)), env=cluster.environment)[-1] == "2 [1, 1]"
