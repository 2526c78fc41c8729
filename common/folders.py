"""Each result gets a folder of its own, and none is overwritten."""

import contextlib
import itertools
import time
from pathlib import Path

from .errors import InputError
from .ids import slug

RUNS = Path("runs")


def check_unused(out: str | Path | None) -> None:
    if out is not None and Path(out).exists() and (not Path(out).is_dir() or any(Path(out).iterdir())):
        raise InputError(f"{out}: already holds something, and nothing is overwritten; choose another --out")


def new_folder(out: str | Path | None, name: str) -> Path:
    """`out` if it is new or empty. Without one, a new folder in `runs/`, linked as `runs/latest`."""
    if out is not None:
        check_unused(out)
        Path(out).mkdir(parents=True, exist_ok=True)
        return Path(out)
    plain = name if name.isascii() and name.replace("-", "").replace("_", "").isalnum() else slug(name)
    stem = f"{plain[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    latest = RUNS / "latest"
    with contextlib.suppress(OSError):  # the link is a convenience, and some file systems have none
        if latest.is_symlink():
            latest.unlink()
        latest.symlink_to(folder.name)
    return folder
