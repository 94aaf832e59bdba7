"""Running crawlers in turn, and comparing their medians."""

import argparse
import statistics
import sys
from pathlib import Path

RATES = ("pages_per_s", "pages_per_cpu_s")


def argument_parser(description):
    """Return a parser with the options that every comparison has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trials", type=int, default=3, help="how many times each crawler runs")
    parser.add_argument("--against", type=Path, metavar="PATH", help="also time the checkout of raycrawl in PATH")
    return parser


def run_in_turn(crawlers, trials):
    """`crawlers` maps names to functions that return figures. Print each run's figures, and return them by name.

    Every second trial goes in reverse order, because a shared machine's speed drifts.
    """
    runs, names = {name: [] for name in crawlers}, list(crawlers)
    for _ in range(trials):
        for name in names:
            runs[name].append(crawlers[name]())
            print(f"{name:11} {runs[name][-1]}", flush=True)
        names.reverse()
    return runs


def print_medians(runs, keys):
    """Print each crawler's median of these figures, and what raycrawl's is in proportion."""
    for key in keys:
        print(f"\n{key}")
        ours = statistics.median(run[key] for run in runs["raycrawl"])
        for name, own_runs in runs.items():
            values = [run[key] for run in own_runs]
            median = statistics.median(values)
            ratio = "" if name == "raycrawl" else f"; raycrawl has {ours / median:.2f} times that"
            print(f"  {name:11} median {median:g}, from {min(values):g} to {max(values):g}{ratio}")


def require_whole_crawls(runs):
    """Exit with an error if any crawler missed a page, or if raycrawl repeated one."""
    for name, own_runs in runs.items():
        if missed := sum(abs(run["missed"]) for run in own_runs):
            sys.exit(f"{name} missed {missed} pages")
    if repeats := sum(run["repeats"] for run in runs["raycrawl"]):
        sys.exit(f"raycrawl repeated {repeats} pages")
