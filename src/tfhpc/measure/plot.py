"""Draws the samples as SVG. Importing matplotlib would cost more than a long run's sampling."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

from tfhpc.measure.allocation import Allocation
from tfhpc.measure.units import time_unit
from tfhpc.measure.usage import Usage

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DASHES = ("none", "7 3", "2 2", "9 3 2 3")
LEFT, WIDTH, HEIGHT = 60, 630, 100  # of each panel
PITCH = 165  # from the top of one panel to the top of the next


class Panel(NamedTuple):
    title: str
    series: Mapping[str, Sequence[float | None]]
    limit: float | None = None  # what the job holds


class Axes(NamedTuple):
    """Turns a time and a value into a place in one panel."""

    end: float
    top: float

    def x(self, time: float) -> float:
        return round(WIDTH * time / self.end, 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - value / self.top), 1)


def draw(usage: Usage, held: Allocation, title: str) -> str:
    """Return an SVG picture with one panel for each kind of reading."""
    panels = [panel for panel in _panels(usage, held) if panel.series]
    unit_seconds, unit = time_unit(usage.seconds)
    end = usage.seconds / unit_seconds or 1
    spans = [
        ((sample.seconds - sample.span) / unit_seconds, sample.seconds / unit_seconds)
        for sample in usage.samples
    ]
    bottom = 55 + PITCH * len(panels)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{bottom + 25}"'
        f' viewBox="0 0 720 {bottom + 25}" font-family="sans-serif" font-size="14" fill="#1a1a1a">',
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="white"/>',
        _text(10, 24, title, 'font-size="16" font-weight="bold"'),
        _text(LEFT + WIDTH / 2, bottom + 10, f"Time ({unit})", 'text-anchor="middle"'),
    ]
    if usage.gpu_problem:
        parts.append(_text(10, 45, f"GPU: no reading ({usage.gpu_problem})"))
    for row, panel in enumerate(panels):
        parts.append(f'<g transform="translate({LEFT} {90 + PITCH * row})">')
        parts += _draw_panel(panel, spans, end)
        parts.append("</g>")
    return "\n".join([*parts, "</svg>", ""])


def _panels(usage: Usage, held: Allocation) -> list[Panel]:
    samples = usage.samples
    gpu_use, gpu_memory = {}, {}
    for index, card in enumerate(usage.cards):
        gpu_memory[card.name] = [_gib(sample.gpu_memory_mib[index]) for sample in samples]
        if card.name in usage.gpu_busy:
            gpu_use[card.name] = [sample.gpu_percent[index] for sample in samples]
    largest_gpu = max((card.memory_mib or 0 for card in usage.cards), default=0)
    cores = [sample.cores_busy for sample in samples]
    memory = [_gib(sample.memory_mib) for sample in samples]
    traffic = {
        "read": [sample.read_mib_per_s for sample in samples],
        "written": [sample.written_mib_per_s for sample in samples],
    }
    return [
        Panel("GPU busy (%)", gpu_use, 100),
        Panel("GPU memory (GiB)", gpu_memory, _gib(largest_gpu)),
        Panel("Cores busy", {"": cores}, held.cores),
        Panel("Memory (GiB)", {"": memory}, _gib(held.memory_mib)),
        Panel("Disk, caches and pipes (MiB/s)", traffic),
    ]


def _gib(mib: float | None) -> float | None:
    return None if mib is None else mib / 1024


def _draw_panel(panel: Panel, spans: list[tuple[float, float]], end: float) -> list[str]:
    values = [value or 0 for series in panel.series.values() for value in series]
    axes = Axes(end, top=1.05 * max(0.1, panel.limit or 0, *values))
    parts = [_text(0, -12, panel.title, 'font-weight="bold"'), *_draw_ticks(axes)]
    legend = []
    if panel.limit:
        style = 'stroke="#666666" stroke-dasharray="3 4"'
        parts.append(f'<path d="M0 {axes.y(panel.limit)}h{WIDTH}" {style}/>')
        legend.append(("limit", style))
    for index, (name, series) in enumerate(panel.series.items()):
        colour = COLOURS[index % len(COLOURS)]
        dashes = DASHES[index % len(DASHES)]
        style = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        points = []
        for span, value in zip(spans, series, strict=True):
            if value is not None:
                points += [f"{axes.x(time)},{axes.y(value)}" for time in span]
        parts.append(f'<polyline points="{" ".join(points)}" fill="none" {style}/>')
        if name:
            legend.append((name[:8], style))
    return parts + _draw_legend(legend)


def _draw_ticks(axes: Axes) -> list[str]:
    parts = []
    for tick in _ticks(axes.top, most=4):
        parts.append(f'<path d="M0 {axes.y(tick)}h{WIDTH}" stroke="#dddddd"/>')
        parts.append(_text(-8, axes.y(tick) + 5, f"{tick:g}", 'text-anchor="end"'))
    for tick in _ticks(axes.end, most=8):
        parts.append(f'<path d="M{axes.x(tick)} {HEIGHT}v4" stroke="#666666"/>')
        parts.append(_text(axes.x(tick), HEIGHT + 19, f"{tick:g}", 'text-anchor="middle"'))
    return parts


def _draw_legend(legend: list[tuple[str, str]]) -> list[str]:
    """Draw each line's name and style above the panel, from right to left."""
    parts = []
    left = WIDTH
    for name, style in reversed(legend):
        left -= 36 + 8 * len(name)
        parts.append(f'<path d="M{left + 8} -17h22" {style}/>')
        parts.append(_text(left + 34, -12, name))
    return parts


def _ticks(top: float, most: int) -> list[float]:
    """Return round numbers from 0 to `top`, with at most `most` steps between them."""
    power = 10 ** math.floor(math.log10(top / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if top / (factor * power) <= most)
    return [count * step for count in range(int(top / step) + 1)]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
