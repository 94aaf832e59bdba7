"""Draws the comparison of policies that `raycrawl simulate --plot` saves."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from raycrawl.errors import BadInput
from raycrawl.sim.measures import Curve, Measures


def draw(results: Mapping[str, Measures], oracle: Curve, path: Path) -> None:
    """Save a row of panels: PageRank, pages on the topic and spam if there are any, and time."""
    names = [name.replace("$", r"\$") for name in results]  # Matplotlib would take a dollar sign for mathematics.
    has_spam, has_topic = any(r.spam_share for r in results.values()), any(r.on_topic for r in results.values())
    panel_count = 2 + [has_spam, has_topic].count(True)
    figure = Figure(figsize=(5.5 * panel_count, 4.5), layout="constrained")
    panels = iter(figure.subplots(1, panel_count))
    colours = [f"C{n}" for n in range(len(names))]

    axes = next(panels)
    axes.plot(oracle, "k--", label="oracle")
    _curves(axes, "PageRank collected", dict(zip(names, (r.pagerank for r in results.values()), strict=True)))
    if has_topic:
        curves = ([None, *(r.on_topic or [])[1:]] for r in results.values())
        _curves(next(panels), "Pages on the topic", dict(zip(names, curves, strict=True)))
    if has_spam:
        axes = next(panels)
        axes.bar_label(
            axes.barh(names, [r.spam_share for r in results.values()], color=colours), fmt="{:.1%}", padding=3
        )
        axes.set(title="Requests to spam", xlim=(0, 1.1))
        axes.invert_yaxis()
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes = next(panels)
    axes.barh(names, [r.seconds for r in results.values()], color=colours)
    axes.plot([r.lower_bound for r in results.values()], names, "k|", markersize=28, mew=2)
    axes.set(title="Time, and its lower bound (black)", xlabel="seconds")
    axes.invert_yaxis()
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise BadInput(f"cannot write the plot {path}: {error.strerror}") from None


def _curves(axes: Axes, title: str, curves: Mapping[str, Curve]) -> None:
    for name, curve in curves.items():
        axes.plot([math.nan if value is None else value for value in curve], label=name)
    axes.set(title=title, xlabel="share of the web crawled", xlim=(0, 100), ylim=(0, 1.01))
    axes.xaxis.set_major_formatter(PercentFormatter(100))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend()
