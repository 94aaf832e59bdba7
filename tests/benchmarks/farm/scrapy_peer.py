"""Scrapy tuned for a broad crawl, as two processes that split the seeds: scrapy_peer.py SEEDS OUT.

It keeps each page's URL and title only, so it does less work for a page than raycrawl does.
"""

import multiprocessing
import sys
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import AsyncCrawlerProcess

PROCESSES = 2
SETTINGS = {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_ITEMS": 1,
    "CONCURRENT_REQUESTS": 100,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "COOKIES_ENABLED": False,
    "DOWNLOAD_DELAY": 0,
    "HTTPPROXY_ENABLED": False,
    "LOG_ENABLED": False,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "REFERER_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "RETRY_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
}


class Sites(scrapy.Spider):
    name = "sites"

    def __init__(self, seeds):
        super().__init__()
        self.start_urls = seeds
        self.seen = set(seeds)

    def parse(self, response):
        if not isinstance(response, scrapy.http.HtmlResponse):
            return
        yield {"url": response.url, "title": response.xpath("//title/text()").get()}
        origin = "{}://{}/".format(*urlsplit(response.url))
        for href in {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")}:
            try:
                url = response.urljoin(href)
            except ValueError:  # One malformed link must not cost the page's other links.
                continue
            if url.startswith(origin) and url not in self.seen:
                self.seen.add(url)
                yield scrapy.Request(url, dont_filter=True)


def crawl(seeds, feed):
    process = AsyncCrawlerProcess(SETTINGS | {"FEEDS": {str(feed): {"format": "jsonlines"}}})
    process.crawl(Sites, seeds=seeds)
    process.start()


if __name__ == "__main__":
    seeds, out = Path(sys.argv[1]).read_text().split(), Path(sys.argv[2])
    # Share out the seeds four at a time, because every fourth host of the manuals is large, and both need some.
    shares = [[seed for n, seed in enumerate(seeds) if n // 4 % PROCESSES == i] for i in range(PROCESSES)]
    workers = [multiprocessing.Process(target=crawl, args=(s, out / f"{i}.jsonl")) for i, s in enumerate(shares)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(max(worker.exitcode for worker in workers))
