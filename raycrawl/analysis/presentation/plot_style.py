"""The colours and the layout that all plots share."""

import io
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raycrawl.analysis.presentation.document import Block, Plot

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#8a939c"


def new_figure(panels: int, height: float = 2.8) -> tuple[Figure, Sequence[Axes]]:
    """Return a figure, and its panels from left to right."""
    figure = Figure(figsize=(10.5, height), layout="constrained")
    row = list(figure.subplots(1, panels, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(axis="y", alpha=0.3)
    return figure, row


def as_plot(description: str, figure: Figure) -> list[Block]:
    """Render the figure as SVG. `description` is the text for a reader who cannot see the image."""
    svg = io.BytesIO()
    # A fixed salt and no metadata make the same crawl give the same file.
    with rc_context({"svg.hashsalt": "raycrawl"}):
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return [Plot(description, svg.getvalue())]
