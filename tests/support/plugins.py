"""Plug-ins that tests name by import path."""

import os
import re
import sys
import time

import requests

from raycrawl import Parsed


def measure(page):
    match page.url.rpartition("/")[2]:
        case "raises":
            return {"words": 1 / 0}
        case "exits":
            sys.exit(3)
        case "crashes":
            os.abort()
        case "vanishes":
            os._exit(0)
        case "hangs":
            re.match(r"(a+)+$", "a" * 99 + "b")  # This holds the interpreter's lock.
        case "listed":
            return {"Words": 7}
        case "unfit":
            return {"words": object()}
    return {"words": len((page.text or "").split()), "shouted": (page.fields.get("heading") or "").upper()}


def show_sources(page):
    return {"sent": page.body.decode("koi8-r"), "read": page.html}


def sleep_as_told(page):
    """Sleep for as many seconds as the page's `X-Sleep` header says."""
    time.sleep(float(page.headers.get("x-sleep", 0)))
    return {"process": os.getpid()}


def parse_lines(page):
    title, *links = page.body.decode().splitlines()
    return Parsed(title=title, text=title.lower(), links=links, fields={"lines": 1 + len(links)})


def is_wanted(url):
    if url.endswith("/puzzling"):
        raise LookupError("no rule")
    return not url.endswith("/unwanted")


def session():
    made = requests.Session()
    made.headers["X-Made-By"] = "the user"
    made.auth = ("ann", "pw")
    return made


def session_with_secrets():
    def sign(request):
        request.headers["Authorization"] = "Bearer tok4f9a1c77d2"
        return request

    made = requests.Session()
    made.auth = sign
    made.cookies.set("login", "given5d1e88aa", domain="a.test")
    return made


async def awaited(page):
    return None


def deadly_session():
    made = requests.Session()
    made.auth = lambda request: os._exit(1) if request.url.endswith("/killer") else request
    return made
