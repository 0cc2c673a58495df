"""The chart of read speeds in docs/performance.md."""

from html import escape

COLOURS = ("#0b6bcb", "#7db8f0", "#8c8c8c", "#c4c4c4")
WIDTH, LEFT, LONGEST_BAR, BAR, GAP = 680, 76, 540, 15, 14


def chart(speeds: dict[str, dict[str, float]]) -> str:
    """An SVG bar chart of MB/s, by file and then by reader."""
    fastest = max(speed for readers in speeds.values() for speed in readers.values())
    marks = [text(LEFT, 22, "read_csv on 2 cores, MB/s (longer is better)", 'font-weight="bold"')]
    for i, reader in enumerate(next(iter(speeds.values()))):
        x = LEFT + 150 * i
        marks += [bar(x, 34, 12, COLOURS[i]), text(x + 17, 45, reader)]
    y = 62
    for name, readers in speeds.items():
        marks.append(text(LEFT - 8, y + BAR * len(readers) // 2 + 3, name, 'text-anchor="end"'))
        for colour, speed in zip(COLOURS, readers.values(), strict=True):
            length = round(LONGEST_BAR * speed / fastest)
            marks += [bar(LEFT, y, length, colour), text(LEFT + length + 5, y + 11, f"{speed:.0f}")]
            y += BAR
        y += GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
            ' font-family="sans-serif" font-size="12" role="img">',
            '<rect width="100%" height="100%" fill="white"/>',
            *marks,
            "</svg>\n",
        ]
    )


def bar(x: int, y: int, length: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length}" height="{BAR - 2}" fill="{colour}"/>'


def text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'
