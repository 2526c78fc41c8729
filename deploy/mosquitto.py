"""Starting Mosquitto from the broker's bundle."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

from ..common.errors import InputError
from .bundle import read_part

CONFIGURATION = "mosquitto.conf"


def become_mosquitto(folder: Path) -> NoReturn:
    """Replace this process, so that signals reach Mosquitto itself: SIGHUP reloads the keys and rights."""
    read_part(folder, CONFIGURATION)
    program = shutil.which(
        "mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    )
    if not program:
        raise InputError(
            "cannot find the program mosquitto. On Debian and Raspberry Pi OS: apt install mosquitto"
        )
    # A Kubernetes secret is links into a folder of plain files, and Mosquitto 2.1 follows no link to its ACL.
    os.chdir((folder / CONFIGURATION).resolve().parent)
    os.execv(program, [program, "-c", CONFIGURATION])
