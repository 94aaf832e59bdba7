"""Time the two ends of a crawl: python -m tests.benchmarks.first_result

One is from the command to its first request, and the other from its last request to the prompt. The crawl is of real
pages over HTTPS, with no delays. With more hosts, it shows how the closing work grows with the crawl.
"""

from functools import partial

from tests.benchmarks.farm.crawlers import checkouts, crawl_whole
from tests.benchmarks.farm.real_pages import web_sites
from tests.benchmarks.farm.server import Farm
from tests.benchmarks.farm.trials import argument_parser, print_medians, require_whole_crawls, run_in_turn
from tests.benchmarks.support.prerequisites import data_set


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--hosts", type=int, default=1)
    options = parser.parse_args()
    if folder := data_set("real-pages"):
        with web_sites(folder) as sites, Farm(sites, options.hosts, tls=True) as farm:
            crawlers = {name: partial(crawl_whole, farm, path) for name, path in checkouts(options.against).items()}
            runs = run_in_turn(crawlers, options.trials)
        print_medians(runs, ["to_first_request_s", "after_last_request_s", "wall_s"])
        require_whole_crawls(runs)


if __name__ == "__main__":
    main()
