"""Compare Playwright with raycrawl's own driver on a small app: python -m tests.benchmarks.browser_drivers

Both get the same browser, flags and reused tabs, and both answer every request from memory. Playwright is told which
element to wait for, which favours it. CPU time and memory are summed over this process and all that it starts.
"""

import argparse
import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import playwright
import psutil
import uvloop
from playwright.async_api import async_playwright

from raycrawl.processing.browser import browser, launch
from raycrawl.records.rendering import Response
from tests.support.jobs import job
from tests.support.processes import family

ORIGIN = "https://app.test"
SHELL = "<!doctype html><link rel=stylesheet href=/app.css><div id=app></div><script src=/app.js></script>"
# A framework's bundle has about 200 kB.
LIBRARY = "".join(f"function f{n}(a) {{ return a.map((b) => b * {n} + a.length).join('{n}'); }}\n" for n in range(3000))
APP = """fetch('/api' + location.pathname).then((response) => response.json()).then((items) => {
    const list = items.map((item) => `<li><a href="/${item.id}">${item.id}</a> <span>${item.text}</span></li>`);
    app.innerHTML = `<h1>${location.pathname}</h1><ul>${list.join('')}</ul>`;
})"""
ITEMS = json.dumps([{"id": n, "text": f"Item {n} has a few words of text."} for n in range(100)])


def respond(url):
    path = url.removeprefix(ORIGIN)
    files = {"/app.js": ("text/javascript", LIBRARY + APP), "/app.css": ("text/css", "li { padding: 4px }")}
    media_type, body = ("application/json", ITEMS) if path.startswith("/api") else files.get(path, ("text/html", SHELL))
    return Response(200, {"content-type": media_type, "cache-control": "max-age=3600"}, body.encode())


@asynccontextmanager
async def own_driver(program, tabs):
    async def load(request):
        return respond(request.url)

    async def render(url):
        return (await driver.render(url, respond(url), load)).dom.decode()

    browser.TABS = tabs
    driver = browser.Browser(job(render__browser=program))
    try:
        yield render
    finally:
        await driver.close()


@asynccontextmanager
async def playwright_driver(program, tabs):
    async def answer(route):
        response = respond(route.request.url)
        await route.fulfill(headers=response.headers, body=response.body)

    async def render(url):
        if idle:
            tab = idle.pop()
        else:
            tab = await chromium.new_page()
            await tab.route("**", answer)
        await tab.goto(url, wait_until="commit")
        await tab.wait_for_selector("h1", state="attached")
        html = await tab.content()
        idle.append(tab)
        return html

    idle = []
    flags = [flag for flag in launch._FLAGS if not flag.startswith("--remote-debugging")]
    async with async_playwright() as library:
        chromium = await library.chromium.launch(executable_path=program, args=flags)
        yield render
        await chromium.close()


def usage():
    """Return the CPU seconds and the proportional memory of this process and its descendants."""
    seconds = memory = 0
    for process in family(psutil.Process()):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            memory += process.memory_full_info().pss
    return seconds, memory


async def measure(driver, program, pages, tabs):
    async def work(numbers):
        for number in numbers:
            assert f"<h1>/{number}</h1>" in await render(f"{ORIGIN}/{number}")

    cpu_at_start, memory_at_start = usage()
    async with driver(program, tabs) as render:
        await work([0])
        cpu_at_first, _ = usage()
        began, numbers = time.monotonic(), iter(range(pages))
        await asyncio.gather(*(work(numbers) for _ in range(tabs)))
        seconds, (cpu, memory) = time.monotonic() - began, usage()
    print(
        f"{driver.__name__}: {1000 * (cpu - cpu_at_first) / pages:.1f} ms of CPU a page, {pages / seconds:.1f} pages a "
        f"second, {cpu_at_first - cpu_at_start:.2f} s of CPU to start, {(memory - memory_at_start) / 1e6:.0f} MB",
        flush=True,
    )


def main():
    drivers = {"own": own_driver, "playwright": playwright_driver}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--tabs", type=int, default=browser.TABS)
    parser.add_argument("--browser")
    parser.add_argument("--only", choices=drivers)
    options = parser.parse_args()
    program = launch.find_browser(job(render__browser=options.browser))
    if program is None:
        parser.error("no browser was found")
    for name in [options.only] if options.only else drivers:
        uvloop.run(measure(drivers[name], program, options.pages, options.tabs))
    installed = sum(path.stat().st_size for path in Path(playwright.__file__).parent.rglob("*"))
    print(f"Playwright takes {installed / 1e6:.0f} MB on disk.")


if __name__ == "__main__":
    main()
