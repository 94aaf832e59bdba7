"""Plug-ins in a process of their own, with no crawl."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from raycrawl.errors import CrawlError
from raycrawl.processing.extraction.plugin_process import PluginProcess
from tests.support.fetched import fetched
from tests.support.jobs import job
from tests.support.pdfs import deflated_spaces, lines, pdf

PLUGINS = "tests.support.plugins"


def run_with(work, **settings):
    async def run():
        process = PluginProcess(job(**settings))
        try:
            return await work(process)
        finally:
            await process.close()

    return asyncio.run(run())


def processed(*paths, **settings):
    async def work(process):
        pages, done = [fetched("<p>two words", path=path) for path in paths], []
        while len(done) < len(pages):
            done += await process.process(pages[len(done) :])
        return [page.extracted for page in done]

    return run_with(work, **settings)


async def process_id(process):
    return json.loads((await process.process([fetched("<p>")]))[0].extracted.fields)["process"]


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("/hangs", "extraction took over plugins.timeout, 1 s"),
        ("/crashes", f"extraction ended its process (-{signal.SIGABRT:d})"),
        ("/vanishes", "extraction ended its process (0)"),
    ],
)
def test_a_hang_or_a_crash_costs_that_page_alone(path, error):
    # The batches have grown by then, so the bad page is in the middle of one.
    pages = processed(*["/"] * 20, path, *["/"] * 3, plugins__processor=f"{PLUGINS}:measure", plugins__timeout=1)
    good = [(None, False)]
    assert [(page.error, page.fields is None) for page in pages] == [*good * 20, (error, True), *good * 3]


def test_a_slow_import_is_not_charged_to_a_page_even_after_a_timeout(tmp_path):
    (tmp_path / "slow_model.py").write_text(f"import time\nfrom {PLUGINS} import measure\ntime.sleep(0.7)\n")
    settings = {"plugins__processor": "slow_model:measure", "plugins__path": [str(tmp_path)], "plugins__timeout": 0.5}
    assert [page.error is None for page in processed("/", "/hangs", "/", **settings)] == [True, False, True]


@pytest.mark.parametrize(
    ("source", "message"),
    [("import no_such_model", "cannot import broken:run.*no_such_model"), ("import os; os._exit(0)", "as it started")],
)
def test_a_plugin_that_cannot_be_loaded_ends_the_crawl(tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(CrawlError, match=message):
        processed("/", plugins__processor="broken:run", plugins__path=[str(tmp_path)])


def test_a_process_that_is_killed_between_pages_costs_no_page():
    async def work(process):
        os.kill(first := await process_id(process), signal.SIGKILL)
        await asyncio.sleep(0.5)
        return first, await process_id(process)

    first, second = run_with(work, plugins__processor=f"{PLUGINS}:sleep_as_told")
    assert first != second


def test_closing_does_not_wait_for_a_page():
    async def work(process):
        worker = await process_id(process)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(process.process([fetched("<p>", **{"x-sleep": "60"})]), 0.2)
        return worker, time.monotonic()

    worker, closing_began = run_with(work, plugins__processor=f"{PLUGINS}:sleep_as_told")
    assert time.monotonic() - closing_began < 2
    assert not psutil.pid_exists(worker)


SCRIPT = """
import asyncio
from raycrawl.processing.extraction.plugin_process import PluginProcess
from tests.support.fetched import fetched
from tests.support.jobs import job
from tests.support.pdfs import deflated_spaces, lines, pdf

async def main():
    process = PluginProcess(job(plugins__processor="tests.support.plugins:measure", plugins__timeout=1))
    await process.start()
    asyncio.get_running_loop().call_later(0.3, lambda: print("hanging", flush=True))
    await process.process([fetched("<p>", path="/hangs")])
    await asyncio.sleep(60)

print("script runs", flush=True)
asyncio.run(main())
"""


def test_the_main_script_runs_once_and_no_process_outlives_it(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True, env=environment) as task:
        try:
            lines = [task.stdout.readline(), task.stdout.readline()]
            children = psutil.Process(task.pid).children(recursive=True)
        finally:
            task.kill()
    assert lines == ["script runs\n", "hanging\n"]
    assert children
    survivors = psutil.wait_procs(children, timeout=6)[1]
    assert [child for child in survivors if child.status() != psutil.STATUS_ZOMBIE] == []


def test_a_crash_does_not_lift_the_limit_on_links():
    async def work(process):
        pages = [fetched("<a href=/a class=next>a</a><a href=/b>b</a>", path=path) for path in ("/", "/vanishes")]
        return [list((await process.process([page]))[0].links.anchors) for page in pages]

    assert run_with(work, follow=[".next"], plugins__processor=f"{PLUGINS}:measure") == [["http://a.test/a"], []]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_pdf_that_inflates_without_end_costs_one_row():
    bodies = [pdf(deflated_spaces(4000), is_deflated=True), pdf(lines("Tea"))]

    async def work(process):
        return [(await process.process([fetched(body, "application/pdf")]))[0] for body in bodies]

    bomb, letter = run_with(work, fetch__content_types=["*"], plugins__timeout=300)
    assert bomb.extracted.error.endswith("too complex to read in time and in 512 MiB")
    assert (letter.text, letter.extracted.error) == (b"Tea", None)
