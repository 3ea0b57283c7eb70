"""Markdown output, ready for docs/performance.md."""

from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are printed as they arrive, since each can take a while to measure."""
    print(f"\n### {title}\n")
    _row(header)
    _row(["---"] * len(header))
    for row in rows:
        _row(row)


def _row(cells: Sequence[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{1 if size < 1e8 else 0}f} MB"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def reached(value: float, floor: float, aim: float) -> str:
    return "aim" if value >= aim else "floor" if value >= floor else "**neither**"
