"""scrapy-playwright on the React shop: playwright_peer.py SEED FEED BROWSER CONCURRENCY [--tuned].

It reads a page as soon as the page's content is there, and keeps its URL, title and text. With --tuned it aborts the
requests for images and fonts, in the way that scrapy-playwright's README shows.
"""

import sys

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy_playwright.page import PageMethod

SETTINGS = {
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
    "HTTPPROXY_ENABLED": False,
    "LOG_LEVEL": "WARNING",
    "REMOTE_CONTROL_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
}
# The browser can then reach nothing by a name, so it contacts only the benchmark's server.
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield rendered(self.seed)

    def parse(self, response):
        text = " ".join(response.css("body ::text").getall())
        yield {"url": response.url, "title": response.css("title::text").get(), "text": text}
        for href in response.css("a::attr(href)").getall():
            yield rendered(response.urljoin(href))


def rendered(url):
    wait = PageMethod("wait_for_selector", "article", state="attached")
    return scrapy.Request(url, meta={"playwright": True, "playwright_page_methods": [wait]})


def is_image_or_font(request):
    return request.resource_type in ("image", "font")


if __name__ == "__main__":
    seed, feed, browser, concurrency, *flags = sys.argv[1:]
    settings = {
        "CONCURRENT_REQUESTS": int(concurrency),
        "CONCURRENT_REQUESTS_PER_DOMAIN": int(concurrency),
        "FEEDS": {feed: {"format": "jsonlines"}},
        "PLAYWRIGHT_ABORT_REQUEST": is_image_or_font if "--tuned" in flags else None,
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": browser, "args": [NO_NAMES]},
    }
    process = AsyncCrawlerProcess(SETTINGS | settings)
    process.crawl(Shop, seed=seed)
    process.start()
