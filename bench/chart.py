"""A bar chart as SVG. It has no background, and its colours stand out from both white and black."""

import math

INK, COLOURS = "#7b838c", ["#2f81f7", "#d9822b"]
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 150, 50, 52, 11, 8


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 13) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{content}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def speed_ups(title: str, series: list[str], rows: dict[str, list[float]]) -> str:
    """Each row has a value for each of the series, of which there are one or two."""
    most = math.ceil(max(map(max, rows.values())))
    scale, pitch = (WIDTH - LEFT - RIGHT) / most, BAR * len(series) + GAP
    bottom = TOP + pitch * len(rows)
    parts = [text(LEFT, 16, title, size=15)]
    for index, name in enumerate(series):
        x = LEFT + 240.0 * index
        parts += [bar(x, 27, BAR, COLOURS[index]), text(x + BAR + 5, 37, name)]
    for tick in range(1, most + 1):
        x, opacity = LEFT + tick * scale, 1 if tick == 1 else 0.25
        parts.append(f'<path d="M{x:.0f} {TOP - 5}V{bottom}" stroke="{INK}" opacity="{opacity}"/>')
        parts.append(text(x, bottom + 15, f"{tick}×", "middle"))
    for row, (name, values) in enumerate(rows.items()):
        top = TOP + row * pitch
        parts.append(text(LEFT - 8, top + (pitch - GAP) / 2 + 4, name, "end"))
        for index, value in enumerate(values):
            y, end = top + index * BAR, LEFT + max(value, 1) * scale  # clear of the line at 1×
            parts += [bar(LEFT, y, value * scale, COLOURS[index]), text(end + 4, y + 9, f"{value:.2f}", size=11)]
    size = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 22}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="{INK}">'
    return "\n".join([opening, f"<title>{title}</title>", *parts, "</svg>\n"])
