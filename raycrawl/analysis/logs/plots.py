"""The plots of the report on a log, which show the busiest crawlers beside all clients."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from raycrawl.analysis.logs.figures import FORMATS, STATUSES
from raycrawl.analysis.logs.outline import EVERYONE
from raycrawl.analysis.presentation.document import Block, duration, size
from raycrawl.analysis.presentation.plot_style import BLUE, GREY, ORANGE, as_plot, new_figure
from raycrawl.store.query.reader import Record

_COLOURS = (BLUE, ORANGE, "#2e8b57", "#b03a6e", "#7b5cc4", "#17a2b8", "#8c6d31", "#e0b400", "#1c2329", "#f19cbb", GREY)
# A bar chart and a line chart each show this many crawlers.
_BARS = 10
_LINES = 5


def plots_of(figures: Record) -> dict[str, list[Block]]:
    """Return the plots, keyed by the title of the section that each belongs to."""
    crawlers = figures["crawlers"]
    everyone = [figures["all_clients"] | {"name": EVERYONE}] if "all_clients" in figures else []
    bars, lines = crawlers[:_BARS] + everyone, crawlers[:_LINES] + everyone
    return {
        "Crawlers": _shares(crawlers[:_BARS]) if everyone and crawlers else [],
        "Requests": _stacked(bars, "statuses", (*STATUSES, "other"), "The statuses that each crawler got"),
        "Formats": _stacked(bars, "formats", FORMATS, "The formats that each crawler asked for"),
        "Sizes": _tails(lines, "sizes", "bytes", size, "Responses with status 200 that are at least this large"),
        "Popularity": _popularity(lines),
        "Time": _tails(lines, "gaps", "seconds", duration, "Gaps between requests that are at least this long"),
    }


def _label(subject: Record) -> str:
    """Make a name safe for matplotlib, which reads `$` as mathematics and hides a label that begins with `_`."""
    return "".join(each if " " <= each <= "~" else "?" for each in subject["name"][:30]).replace("$", r"\$").lstrip("_")


def _rows(axes: Axes, subjects: list[Record]) -> None:
    """Label the rows of a horizontal bar chart, with the first subject at the top."""
    axes.set_yticks(range(len(subjects)), list(map(_label, subjects)))
    axes.set_ylim(len(subjects) - 0.4, -0.6)
    axes.grid(False)


def _shares(crawlers: list[Record]) -> list[Block]:
    figure, panels = new_figure(3, height=0.9 + 0.26 * len(crawlers))
    titles = {"requests_pct": "Share of requests", "bytes_pct": "Share of bytes", "coverage_pct": "Coverage of URLs"}
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        shares = [crawler[key] for crawler in crawlers]
        axes.bar_label(axes.barh(range(len(shares)), shares, color=BLUE), fmt="%.1f%%", padding=3)
        _rows(axes, crawlers)
        axes.set(title=title, xticks=[], xlim=(0, 1.3 * (max(shares) or 1)))
        axes.tick_params(labelleft=axes is panels[0])
        axes.spines["bottom"].set_visible(False)
    return as_plot("The busiest crawlers' shares of the requests, the bytes and the URLs", figure)


def _stacked(subjects: list[Record], key: str, parts: tuple[str, ...], description: str) -> list[Block]:
    """Plot how each subject's requests divide among `parts`, which are keys of its figure `key`."""
    figure, (axes,) = new_figure(1, height=1.1 + 0.26 * len(subjects))
    left = np.zeros(len(subjects))
    for part, colour in zip(parts, _COLOURS, strict=False):
        shares = np.array([subject[key][part] / subject["requests"] for subject in subjects])
        if shares.any():
            axes.barh(range(len(subjects)), shares, left=left, color=colour, label=part)
            left += shares
    _rows(axes, subjects)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(description, figure, axes)


def _tails(subjects: list[Record], key: str, unit: str, in_words: Callable[[float], str], title: str) -> list[Block]:
    """Plot, on logarithmic axes, the share of each subject's values that are at least as large as x."""
    figure, (axes,) = new_figure(1, height=3.3)
    _curves(axes, subjects, lambda subject: subject[key]["curve"], unit, "share")
    axes.set(title=title, xscale="log", yscale="log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: in_words(value)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_formatter(NullFormatter())
    return _with_legend(title, figure, axes)


def _popularity(subjects: list[Record]) -> list[Block]:
    figure, (by_rank, by_share) = new_figure(2, height=3.3)
    _curves(by_rank, subjects, lambda subject: subject["popularity"], "rank", "requests")
    by_rank.set(title="Requests for a URL", xlabel="rank", xscale="log", yscale="log")
    _curves(by_share, subjects, lambda subject: subject["concentration"], "urls", "requests")
    by_share.set(title="Share of requests", xlabel="share of URLs, the most wanted first", xlim=(0, 1), ylim=(0, 1.02))
    for axis in (by_share.xaxis, by_share.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _with_legend("The popularity of URLs by rank, and how concentrated the requests are", figure, by_rank)


def _curves(axes: Axes, subjects: list[Record], points: Callable[[Record], list[Record]], x: str, y: str) -> None:
    for subject, colour in zip(subjects, _COLOURS, strict=False):
        if curve := points(subject):
            colour, style = (GREY, "--") if subject["name"] == EVERYONE else (colour, ".-")
            axes.plot(*([point[key] for point in curve] for key in (x, y)), style, color=colour, label=_label(subject))


def _with_legend(description: str, figure: Figure, axes: Axes) -> list[Block]:
    handles, labels = axes.get_legend_handles_labels()
    if not handles:
        return []
    figure.legend(handles, labels, frameon=False, loc="outside lower center", ncols=len(labels), columnspacing=1)
    return as_plot(description, figure)
