"""One HTML file with its styles, scripts and data inside. Its policy lets nothing else load or run."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

import jinja2
import msgspec
import numpy as np

from ..pictures.layout import Layout

SHARED_SCRIPTS = ("web/dom.js", "web/chart.js", "web/graph.js", "web/evidence.js")

_files = jinja2.PackageLoader(__name__.removesuffix(".web.page"), ".")
_templates = jinja2.Environment(
    loader=_files, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def render(template: str, scripts: Sequence[str], data: object, /, **context: Any) -> str:
    """Names are relative to `analysis/`. The scripts find `data` under that name."""
    script = "\n".join(_source(name) for name in (*SHARED_SCRIPTS, *scripts))
    return _templates.get_template(template).render(
        style=_source("web/page.css") + _source("web/drawings.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        **context,
    )


def drawing(layout: Layout, agents: list[str]) -> dict[str, object]:
    """A layout as graph.js takes it."""
    return {
        "ids": [agents[i] for i in layout.shown],
        "places": layout.places.round(4).tolist(),
        "links": layout.links.tolist(),
        "bends": np.round(layout.bends, 3).tolist() if layout.bends.any() else [],
        "caveat": layout.caveat,
    }


def _source(name: str) -> str:
    return _files.get_source(_templates, name)[0]
