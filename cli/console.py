"""What commands share in printing: logs, progress and tables."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def configure_logs(verbose: bool) -> None:
    import structlog

    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO if verbose else logging.WARNING),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
        ],
    )


def plain(text: str) -> str:
    """Users' text, without the control characters that would steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    grid = Table(*map(plain, titles), box=None, padding=(0, 2))
    for row in rows:
        grid.add_row(*(f"{cell:.5g}" if isinstance(cell, float) else plain(str(cell)) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(
        grid
    )


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal; elsewhere, a line for each task."""
    if not sys.stderr.isatty():
        seen: set[str] = set()

        def announce(task: str, done: float) -> None:
            if task not in seen:
                seen.add(task)
                print(f"{plain(task)} ...", file=sys.stderr, flush=True)

        yield announce
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("starting", total=1)
        yield lambda task, done: bar.update(line, description=escape(plain(task)), completed=done)
