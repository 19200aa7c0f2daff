"""The shared style of figures, and their export as SVG, PDF and PNG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import fill
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from romani_assets.documents.blocks import FigureBlock
from romani_assets.documents.rendering import format_code_point

# In inches. At this width the text stays legible on a phone and in one column of a paper.
WIDTH = 4.4
TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1f2430", "#5b6472", "#d9dde3"
# The Okabe-Ito palette, which color-blind readers can distinguish.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b6472", "#000000")
MARKERS = "osD^vPX"

_STYLE: dict[Any, Any] = {
    # SVG keeps text as text, so that a browser finds a font for any script.
    "svg.fonttype": "none",
    # Publishers reject the default Type 3 fonts.
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "romani-assets",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "text.color": TEXT_COLOR,
    "axes.labelcolor": MUTED_COLOR,
    "axes.edgecolor": GRID_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.5,
    "xtick.color": GRID_COLOR,
    "ytick.color": GRID_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "legend.frameon": False,
    "legend.handletextpad": 0.1,
    "legend.columnspacing": 0.6,
    "lines.markersize": 5,
}


@contextmanager
def create_figure(title: str, height: float, synthetic: bool) -> Iterator[Figure]:
    """Yield a figure of `height` inches in the shared style. Draw and export it inside the block."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # For SVG the font only measures text. `_escape_missing_glyphs` handles PDF and PNG.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((WIDTH, height), layout="constrained")
        title = fill(title + " (synthetic data)" * synthetic, 46)
        # The title is not bold, because embedding a second font would add 0.1 s to each PDF.
        figure.suptitle(title, x=0.005, ha="left", size=11)
        yield figure


def export_figure(figure: Figure, name: str, caption: str, with_png: bool = False) -> FigureBlock:
    """Render `figure` as SVG and PDF without timestamps, and as PNG if `with_png`."""
    svg, pdf, png = io.StringIO(), io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    if not _escape_missing_glyphs(figure):
        # The text is unchanged, so the other formats can reuse the layout.
        figure.set_layout_engine(None)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    if with_png:
        figure.savefig(png, format="png", dpi=130)
    return FigureBlock(name, caption, svg.getvalue(), pdf.getvalue(), png.getvalue())


def _escape_missing_glyphs(figure: Figure) -> bool:
    """Replace each character that the font lacks with its code point. Return whether there was one."""
    available = {*map(chr, get_font(findfont(FontProperties())).get_charmap()), "\n"}

    def escape(text: Text) -> str:
        return "".join(char if char in available else format_code_point(char) for char in text.get_text())

    affected = [text for text in figure.findobj(Text) if not available.issuperset(text.get_text())]
    for axis in [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if affected]:
        # Each draw regenerates the tick labels from the axis.
        if any(label in affected for label in axis.get_ticklabels()):
            axis.set_ticks(axis.get_ticklocs(), list(map(escape, axis.get_ticklabels())))
    for text in affected:
        text.set_text(escape(text))
    return bool(affected)
