"""Time raycrawl beside wget2 and Scrapy with no delays, start-up included: python -m tests.benchmarks.throughput

raycrawl has its defaults, apart from the three delays. The benchmark fails unless each run fetches every page, and
raycrawl fetches each once and stores it whole.
"""

from argparse import BooleanOptionalAction
from functools import partial

from tests.benchmarks.farm.crawlers import checkouts, crawl_whole, scrapy_on, wget2_on
from tests.benchmarks.farm.real_pages import web_sites
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.sites import manual_sites
from tests.benchmarks.farm.trials import RATES, argument_parser, print_medians, require_whole_crawls, run_in_turn
from tests.benchmarks.support.prerequisites import data_set

PEERS = ["wget2", "wget2-pages", "scrapy"]
# On real pages, this many hosts give raycrawl over two minutes on two cores.
DEFAULTS = {
    "web": {"hosts": 400, "scrapy_hosts": 24, "tls": True},
    "manuals": {"hosts": 96, "scrapy_hosts": 16, "tls": False},
}


def parse_options():
    parser = argument_parser(__doc__)
    parser.add_argument("--sites", choices=DEFAULTS, default="web", help="real pages of the web, or the manuals")
    parser.add_argument("--hosts", type=int)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none to run raycrawl alone")
    parser.add_argument("--scrapy-hosts", type=int, help="Scrapy crawls only this many hosts; use a multiple of 8")
    parser.add_argument("--tls", action=BooleanOptionalAction, help="the default is HTTPS for the web alone")
    parser.set_defaults(**DEFAULTS[parser.parse_args().sites])
    return parser.parse_args()


def compare(sites, options):
    with Farm(sites, options.hosts, tls=options.tls) as farm:
        crawlers = {name: partial(crawl_whole, farm, path) for name, path in checkouts(options.against).items()}
        print(f"{farm.pages():,} pages on {options.hosts} hosts, over {'HTTPS' if options.tls else 'HTTP'}")
        if "wget2" in options.peers:
            crawlers["wget2"] = wget2_on(farm)
        if "wget2-pages" in options.peers:
            crawlers["wget2-pages"] = wget2_on(farm, skips_assets=True)
        if "scrapy" in options.peers:
            crawlers["scrapy"] = scrapy_on(farm, options.scrapy_hosts)
            print(f"Scrapy crawls the {farm.pages(options.scrapy_hosts):,} pages of the first hosts")
        runs = run_in_turn(crawlers, options.trials)
    print_medians(runs, [*RATES, "wall_s"])
    require_whole_crawls(runs)


def main():
    options = parse_options()
    if options.sites == "manuals":
        with manual_sites() as sites:
            compare(sites, options)
    elif folder := data_set("real-pages"):
        with web_sites(folder) as sites:
            compare(sites, options)


if __name__ == "__main__":
    main()
