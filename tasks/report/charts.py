"""Line charts, drawn by matplotlib as inline SVG that takes its colours from the stylesheet.

Titles and legends are left to the page, where they wrap, and where users' text is escaped.
"""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from okaeri.tasks.report.summary import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = 8
"""The stylesheet has `--series-0` to `--series-7`."""

_WIDTH, _HEIGHT = 420, 230
_MOST_MARKERS = 32
_LABEL_CHARACTERS = 36
# matplotlib takes only fixed colours, so each of these stands for a CSS variable until it is done.
_VARIABLES = ("soft", "rule", "bad", *(f"series-{number}" for number in range(COLOURS)))
_PAINT = {name: f"#0100{number:02x}" for number, name in enumerate(_VARIABLES)}
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "okaeri",
    "text.parse_math": False,
    "font.size": 12,
    "grid.color": _PAINT["rule"],
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}
# matplotlib's style is global, and the console draws in several threads.
_drawing = Lock()

Values = Sequence[float | None]


@dataclass(frozen=True)
class Line:
    """One series. A value of None leaves a gap."""

    name: str
    values: Values
    colour: int = 0
    dashed: bool = False
    band: tuple[Values, Values] | None = None
    """The lower and the upper end of an interval around each value."""

    @property
    def series(self) -> int:
        """The number of its colour in the stylesheet."""
        return self.colour % COLOURS


@dataclass(frozen=True)
class LineChart:
    """Series over evenly spaced labels, on a scale that holds every value."""

    title: str
    labels: Sequence[str]
    lines: Sequence[Line]
    tick_format: str = "{:g}"
    counts: bool = False
    """Whether the scale has whole numbers, written short: 1.2k."""
    include: Values = (0,)
    """Further values that the scale must show. A band is cut off where it goes beyond the scale."""
    notes: Mapping[int, str] = field(default_factory=dict)
    """A word to write on a vertical line, by the position of its label."""

    def svg(self) -> Markup:
        """Return the chart as an `svg` element."""
        from matplotlib import style
        from matplotlib.figure import Figure

        drawn = io.StringIO()
        with _drawing, style.context(["default", _STYLE]):
            figure = Figure(figsize=(_WIDTH / 72, _HEIGHT / 72))
            axes = figure.add_axes((0.135, 0.12, 0.835, 0.85))
            self._draw_lines(axes)
            self._draw_scales(axes)
            figure.savefig(drawn, format="svg", transparent=True)
        return _inline(drawn.getvalue(), self.title)

    def _draw_lines(self, axes: Axes) -> None:
        positions = np.arange(len(self.labels))
        for line in reversed(self.lines):
            paint, values = _PAINT[f"series-{line.series}"], _numbers(line.values)
            if line.band:
                low, high = map(_numbers, line.band)
                axes.fill_between(positions, low, high, color=paint, alpha=0.16, linewidth=0)
            axes.plot(
                positions[: len(values)],
                values,
                color=paint,
                linewidth=1.7,
                linestyle=(0, (3, 2)) if line.dashed else "solid",
                marker="o" if len(values) <= _MOST_MARKERS else "",
                markersize=3.5,
            )
        for position, note in self.notes.items():
            axes.axvline(position, color=_PAINT["bad"], linewidth=1, linestyle="dotted")
            at_top: dict[str, Any] = {
                "xy": (position, 1),
                "xycoords": ("data", "axes fraction"),
                "va": "top",
            }
            beside: dict[str, Any] = {
                "xytext": (-3, -12),
                "textcoords": "offset points",
                "ha": "right",
            }
            axes.annotate(note, rotation=90, **at_top, **beside)

    def _draw_scales(self, axes: Axes) -> None:
        from matplotlib.ticker import MaxNLocator

        shown = _numbers([*self.include, *(value for line in self.lines for value in line.values)])
        shown = shown[np.isfinite(shown)]
        low, high = (shown.min(), shown.max()) if len(shown) else (0, 0)
        locator = MaxNLocator(4, steps=[1, 2, 5, 10], integer=self.counts)
        ticks = np.array(locator.tick_values(low, high if high > low else low + 1))
        margin = 0.03 * (ticks[-1] - ticks[0])
        write = short if self.counts else self.tick_format.format
        axes.set_yticks(ticks, [write(round(tick, 12) + 0) for tick in ticks])
        axes.set_ylim(ticks[0] - margin, ticks[-1] + margin)
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        if ticks[0] < 0:
            axes.axhline(0, color=_PAINT["soft"], linewidth=1)

        step = -(-sum(len(label) + 1 for label in self.labels) // _LABEL_CHARACTERS)
        axes.set_xticks(range(0, len(self.labels), step), self.labels[::step])
        margin = max(0.4, 0.04 * len(self.labels))
        axes.set_xlim(-margin, len(self.labels) - 1 + margin)


def _numbers(values: Values) -> np.ndarray:
    return np.array(values, float)


def _inline(document: str, title: str) -> Markup:
    """Return an SVG document as an element that scales with the page, and follows its theme."""
    body = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<defs>") :])
    body = re.sub(r"font(-family)?: [^;\"]*;? ?", "", body)
    for name, paint in _PAINT.items():
        body = body.replace(paint, f"var(--{name})")
    opening = Markup('<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">')
    return opening.format(_WIDTH, _HEIGHT, title) + Markup(body)
