"""The README's chart, as SVG. It has no background, and its colours stand out from both white and black."""

import math

INK, GAIN, LOSS = "#7b838c", "#2f81f7", "#d9822b"
COLUMN, LABELS, PITCH = 420, 215, 16
# The bars start at 1×, on a logarithmic scale.
PIXELS_PER_DOUBLING = 60

Group = tuple[str, dict[str, float]]


def text(x: float, y: float, content: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{content}</text>'


def bars(left: int, top: int, group: Group) -> list[str]:
    title, rows = group
    parts, axis = [text(left, top + 10, title, style=' font-weight="bold"')], left + LABELS
    for row, (name, value) in enumerate(sorted(rows.items(), key=lambda item: -item[1]), 1):
        y, length = top + row * PITCH, math.log2(value) * PIXELS_PER_DOUBLING
        box = f'x="{axis + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" height="12"'
        parts += [text(axis - 36, y + 10, name, "end"), f'<rect {box} fill="{GAIN if value >= 1 else LOSS}"/>']
        parts.append(text(axis + max(length, 0) + 4, y + 10, f"{value:.2f}×"))
    return [*parts, f'<path d="M{axis} {top + PITCH - 2}v{len(rows) * PITCH}" stroke="{INK}"/>']


def speed_ups(title: str, columns: list[list[Group]]) -> str:
    parts, bottom = [text(0, 15, title, style=' font-size="15"')], 0
    for index, groups in enumerate(columns):
        top = 2 * PITCH
        for group in groups:
            parts += bars(index * COLUMN, top, group)
            top += (len(group[1]) + 2) * PITCH
        bottom = max(bottom, top - PITCH)
    size = f'width="{len(columns) * COLUMN}" viewBox="0 0 {len(columns) * COLUMN} {bottom}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="{INK}">'
    return "\n".join([opening, f"<title>{title}</title>", *parts, "</svg>\n"])
