"""The report's plots. Each function returns a list with one plot, or an empty list if there is nothing to show."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from raycrawl.analysis.coverage.coverage import ENDED, FARTHEST_TESTED, Coverage
from raycrawl.analysis.coverage.text import FEWEST_PAGES_FOR_CURVES, NAMES, growing_levels
from raycrawl.analysis.presentation.document import Block, duration
from raycrawl.analysis.presentation.plot_style import BLUE, GREY, ORANGE, as_plot, new_figure
from raycrawl.analysis.report.text import STEPS, gap_kinds, telling_steps
from raycrawl.store.query.reader import Record

_TLDS_SHOWN = 20
_FEWEST_BARS = 4
_STEADY = 0.8  # A rate is steady if its lowest quarter has this share of its highest.
_PEAKED = 0.8  # A histogram shows no spread if one bar holds this share.
_GAP_BIN = 10 ** (1 / 8)  # This must agree with `_gap_bins` in sql/report.sql.


def funnel(report: Record) -> list[Block]:
    steps = telling_steps(report)
    # The step `new` is in both panels, since it is where links become URLs.
    new = [step["step"] for step in steps].index("new")
    parts = {title: part for title, part in (("Links", steps[: new + 1]), ("URLs", steps[new:])) if len(part) > 1}
    if not parts or _is_tiny(report):
        return []
    bars_high = max(map(len, parts.values()))
    figure, panels = new_figure(len(parts), height=0.6 + 0.3 * bars_high)
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        counts = [step["count"] for step in part]
        bars = axes.barh([STEPS[step["step"]] for step in part], counts, color=BLUE)
        axes.bar_label(bars, [f"{count:,}" for count in counts], padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.3 * max(counts[0], 1)), ylim=(bars_high - 0.4, -0.6))
        axes.spines["bottom"].set_visible(False)
        axes.grid(False)
    return as_plot("How many links, and then URLs, pass each step of the funnel", figure)


def growth(coverage: Coverage, described: Record) -> list[Block]:
    if not (levels := growing_levels(described)):
        return []
    figure, panels = new_figure(len(levels))
    multiples = np.linspace(1, FARTHEST_TESTED, 60) if described["outlook"] not in ENDED else np.empty(0)
    if described["end"]:
        multiples = np.minimum(multiples, described["end"]["high"] / described["pages"])
    for axes, level in zip(panels, levels, strict=True):
        past = coverage.growths[level]
        axes.plot(past.pages, past.seen, color=BLUE, label="seen")
        if ahead := coverage.ahead(level, multiples.tolist()):
            estimate, low, high = ([guess[key] for guess in ahead] for key in ("estimate", "low", "high"))
            pages = multiples * described["pages"]
            axes.plot(pages, estimate, "--", color=ORANGE, label="forecast")
            axes.fill_between(pages, low, high, color=ORANGE, alpha=0.2, lw=0, label="likely range")
        axes.set(
            title=f"{NAMES[level][0].upper()}{NAMES[level][1:]} seen",
            xlabel="pages fetched",
            xlim=0,
            ylim=(0, 1.08 * axes.get_ylim()[1]),
        )
        _whole_numbers(axes.xaxis, axes.yaxis)
    if len(panels[0].lines) > 1:
        panels[0].legend(frameon=False, loc="lower right")
    return as_plot("The URLs, hosts and domains seen as the crawl grew, and the forecast of each", figure)


def discovery(described: Record) -> list[Block]:
    if not (levels := growing_levels(described)):
        return []
    figure, panels = new_figure(len(levels))
    for axes, level in zip(panels, levels, strict=True):
        curve = described[level]["curve"]
        chances = [100 * row["p"] for row in curve]
        axes.stairs(chances, [0, *(row["z"] for row in curve)], color=BLUE, baseline=None, lw=1.5)
        axes.set(title=f"New {NAMES[level]} for each 100 links", xlabel="share of the links read", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(np.array([-0.02, 1.05]) * (max(chances) or 1))
    return as_plot("The chance that a link leads to a new URL, host or domain, over the crawl", figure)


def throughput(report: Record) -> list[Block]:
    if len(rows := report["throughput"]) < _FEWEST_BARS or _is_tiny(report):
        return []
    errors = [row["errors_per_second"] for row in rows]
    quarters = [part.mean() for part in np.array_split(np.array([row["pages_per_second"] for row in rows]), 4)]
    if min(quarters) >= _STEADY * max(quarters) and not any(errors):
        return []
    figure, (pages, octets) = new_figure(2)
    units = (("hours", 3600), ("minutes", 60))
    unit, length = next(((name, each) for name, each in units if rows[-1]["seconds"] > 5 * each), ("seconds", 1))
    edges = [0, *(row["seconds"] / length for row in rows)]
    pages.stairs([row["pages_per_second"] for row in rows], edges, color=BLUE, fill=True, label="pages")
    if any(errors):
        pages.stairs(errors, edges, color=ORANGE, lw=1.5, label="errors")
        pages.legend(frameon=False, ncols=2, loc="upper right")
    octets.stairs([row["bytes_per_second"] for row in rows], edges, color=BLUE, fill=True)
    octets.yaxis.set_major_formatter(EngFormatter("B"))
    for axes, title in ((pages, "Pages a second"), (octets, "Received a second")):
        axes.set(title=title, xlabel=f"{unit} of crawling", xlim=(0, edges[-1]), ylim=(0, 1.2 * axes.get_ylim()[1]))
    return as_plot("Pages, errors and bytes a second, over the crawl", figure)


def depths(report: Record) -> list[Block]:
    if len(rows := report["depths"]) < _FEWEST_BARS or _is_tiny(report):
        return []
    figure, (axes,) = new_figure(1)
    deepest = rows[-1]["depth"]
    width = deepest // 200 + 1
    pages = np.bincount([row["depth"] // width for row in rows], [row["pages"] for row in rows])
    axes.bar(np.arange(len(pages)) * width, pages, 0.85 * width, color=BLUE)
    axes.set(title="Pages by depth", xlabel="links from a seed", xlim=(-0.6 * width, (len(pages) - 0.4) * width))
    _whole_numbers(axes.xaxis, axes.yaxis, most=10)
    return as_plot("The number of pages at each depth", figure)


def tlds(report: Record) -> list[Block]:
    if len(rows := report["tlds"][:_TLDS_SHOWN]) < 2:
        return []
    figure, (axes,) = new_figure(1)
    places, width = np.arange(len(rows)), 0.4 if report["base"] else 0.8
    axes.bar(places - 0.4, [row["share"] for row in rows], width, align="edge", color=BLUE, label="this crawl")
    if report["base"]:
        axes.bar(places, [row["base_share"] for row in rows], width, align="edge", color=GREY, label="base set")
        axes.legend(frameon=False)
    names = [row["tld"][:14] for row in rows]
    is_crowded = len(rows) * max(map(len, names)) > 100
    axes.set_xticks(places, names, parse_math=False, rotation=40 if is_crowded else 0)
    axes.set_title("Share of the pages, by TLD")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return as_plot("Each TLD's share of the pages", figure)


def gaps(report: Record) -> list[Block]:
    titles = {"host": "Gaps between requests to a host", "address": "Gaps between requests to an address"}
    kinds = [kind for kind in gap_kinds(report) if _is_spread(report["gaps"][kind])]
    if not kinds or _is_tiny(report):
        return []
    figure, panels = new_figure(len(kinds))
    for axes, kind in zip(panels, kinds, strict=True):
        figures = report["gaps"][kind]
        starts = np.array([row["seconds"] for row in figures["bins"]])
        # The first bar begins at the shortest gap. Its whole bin would suggest gaps that were below the setting.
        lefts = np.maximum(starts, figures["least"])
        axes.bar(lefts, [row["gaps"] for row in figures["bins"]], starts * _GAP_BIN - lefts, align="edge", color=BLUE)
        if figures["setting"]:
            axes.axvline(figures["setting"], color=ORANGE, label="the last run's setting")
            axes.legend(frameon=False)
        shortest = min(starts[0], figures["setting"] or starts[0])
        axes.set(title=titles[kind], xscale="log", xlim=(shortest / 4, max(starts[-1], figures["setting"] or 0) * 12))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        _whole_numbers(axes.yaxis)
    return as_plot("How long the gaps between requests were", figure)


def _is_spread(gaps: Record) -> bool:
    return len(gaps["bins"]) >= _FEWEST_BARS and max(row["gaps"] for row in gaps["bins"]) < _PEAKED * gaps["gaps"]


def _is_tiny(report: Record) -> bool:
    """A plot of a handful of pages shows only chance."""
    return bool(report["headline"]["pages"] < FEWEST_PAGES_FOR_CURVES)


def _whole_numbers(*axes: Axis, most: int = 5) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1))
        axis.set_major_formatter(EngFormatter(sep=""))
