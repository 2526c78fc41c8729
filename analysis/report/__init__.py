"""One self-contained HTML file on a result. Only data is read from its folder, so no code in it can run."""

import base64
import tempfile
from pathlib import Path

from msgspec import MsgspecError
from polars.exceptions import PolarsError

from ...common.errors import InputError
from ..web.page import render
from .content import Content, Panel
from .figures import export

PAGE = "report.html"
SCRIPTS = ("report/tables.js", "report/timeline.js", "report/report.js")
MEDIA = {".png": "image/png", ".pdf": "application/pdf"}


def report(folder: str | Path, out: str | Path | None = None) -> Path:
    """Report on a run, replay, sweep, arena or reproduction, and give the page's path.

    The page and `report-figures/` go into the folder `out`, by default the result's own.
    """
    folder = Path(folder)
    content, home = _read(folder), Path(out or folder)
    figures = home / "report-figures"
    if figures.is_symlink():
        raise InputError(f"{figures}: is a link, and nothing is written through one; choose another --out")
    home.mkdir(parents=True, exist_ok=True)
    # Moving finished files into place follows no link, and an interruption leaves no half of one.
    with tempfile.TemporaryDirectory(dir=home, prefix=".") as scratch:
        drawn = {panel.name: export(panel, Path(scratch)) for panel in content.panels}
        files = {panel.name: [*drawn[panel.name], *panel.files] for panel in content.panels}
        (Path(scratch) / PAGE).write_text(_page(content, files), "utf-8")
        for path in (path for paths in drawn.values() for path in paths):
            figures.mkdir(exist_ok=True)
            path.replace(figures / path.name)
        return (Path(scratch) / PAGE).replace(home / PAGE)


def _read(folder: Path) -> Content:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if (folder / "summary.json").is_file():
        from .run import describe
    elif (folder / "sweep.json").is_file():
        from .sweep import describe
    elif (folder / "claims.json").is_file():
        from .reproduction import describe
    elif (folder / "arena.json").is_file():
        from .arena import describe
    else:
        inner = sorted(path.parent for path in folder.glob("*/summary.json"))
        hint = f". Did you mean {inner[0]}?" if inner else ""
        hint = ". `gossipguard replay` makes one of its traces" if (folder / "traces").is_dir() else hint
        raise InputError(f"{folder}: holds no finished run, replay, sweep, arena or reproduction{hint}")
    try:
        return describe(folder)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, PolarsError, MsgspecError) as error:
        raise InputError(f"{folder}: its files are damaged, or do not belong together: {error!r}") from None


def _page(content: Content, files: dict[str, list[Path]]) -> str:
    def links(panel: Panel) -> dict[str, str]:
        return {
            path.name: f"data:{MEDIA[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"
            for path in files[panel.name]
        }

    data = {
        "panels": {panel.name: list(panel.pages.values()) for panel in content.panels if panel.pages},
        "timeline": content.timeline,
        "cases": content.cases,
    }
    return render("report/report.html", SCRIPTS, data, title=content.title, content=content, links=links)
