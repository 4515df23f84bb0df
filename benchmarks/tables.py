"""Markdown tables, printed a row at a time."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        table_row(row)


def table_row(row: Sequence[object]) -> None:
    cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
    print("|", " | ".join(cells), "|", flush=True)
