"""Agents at known places, linked when they are within radio range."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ....common.errors import InputError
from ....common.wording import quoted, some
from ...graph import MAX_EDGES, Graph
from ..cells import Cells, is_number, with_titles
from ..numbers import numbers
from ..spelling import fold
from .assembly import assemble

EARTH_RADIUS_M = 6_371_008.8
_AXES = {
    "x": "x|pos x|x pos|x coord|easting",
    "y": "y|pos y|y pos|y coord|northing",
    "z": "z|pos z|z pos|z coord",
    "longitude": "longitude|long?|lng",
    "latitude": "latitude|lat",
}


def read_coordinates(cells: Cells, radio_range: float) -> Graph:
    """The range is in the file's own unit, or in metres for latitude and longitude."""
    from scipy.spatial import KDTree

    body = _titled(cells)
    axes = {axis: at for at, title in enumerate(body.titles) if (axis := _axis(title))}
    is_flat = {"x", "y"} <= set(axes)
    used = [axes[axis] for axis in ("xyz" if is_flat else ("longitude", "latitude")) if axis in axes]
    places = np.column_stack([numbers(body, at) for at in used])
    for row, axis in np.argwhere(~(np.abs(places) <= (1e100 if is_flat else (360, 90))))[:1].tolist():
        raise body.error(row, "the coordinate is missing or out of range", used[axis])
    points, reach = (places, radio_range) if is_flat else _on_the_globe(places, radio_range)
    reach *= 1 + 1e-9  # agents exactly at the range are linked, however their coordinates round
    tree = KDTree(points)
    sample = points[:: len(points) // 1000 + 1]
    if (
        len(sample)
        and tree.query_ball_point(sample, reach, return_length=True).mean() * len(points) > 2.5 * MAX_EDGES
    ):
        raise InputError(
            f"{body.path}: radio_range = {radio_range:g} gives over {MAX_EDGES:,} edges, the limit"
        )
    unit = "" if is_flat else " metres"
    notes = [
        *body.notes,
        f"linked agents within {radio_range:g}{unit}, by {some([body.titles[at] for at in used])}",
    ]
    pairs = tree.query_pairs(reach, output_type="ndarray")
    return assemble(
        body.path, _agents(body, set(axes.values()), notes), pairs, notes, positions=places[:, :2]
    )


def _axis(title: str | None) -> str | None:
    bare = re.sub(r" ?[(\[].*| (m|km|deg)$", "", fold(title))
    return next((axis for axis, pattern in _AXES.items() if re.fullmatch(pattern, bare)), None)


def _titled(cells: Cells) -> Cells:
    for row in [*cells.head(), cells.remark]:
        axes = {axis: title for title in row if title and (axis := _axis(title))}
        if {"x", "y"} <= set(axes) or {"longitude", "latitude"} <= set(axes):
            return with_titles(cells, list(axes.values()))
    body = cells.from_row(int((cells.filled() > 1).arg_max() or 0))
    if all(map(is_number, body.frame.row(0)[-2:])):
        if body.frame.width == 2:
            return replace(body, titles=["x", "y"])
        first = body.ids(0)
        if (
            body.frame.width == 3
            and first.is_unique().all()
            and not first.str.contains(r"^-?\d*[.,]\d+").any()
        ):
            return replace(body, titles=["id", "x", "y"])
    raise body.error(0, "coordinates need a header that names x and y (and z), or latitude and longitude")


def _agents(cells: Cells, axes: set[int], notes: list[str]) -> list[str]:
    others = [at for at in range(cells.frame.width) if at not in axes]
    for pattern in r"id", r"(agent|node|mote|sensor|device|station|site|bus)( ?id)?", r".* id|name|label|":
        if found := [at for at in others if re.fullmatch(pattern, fold(cells.titles[at]))]:
            others = found
            break
    if not others:
        return [str(i + 1) for i in range(cells.frame.height)]
    if len(others) > 1:
        titles = some([cells.titles[at] for at in others])
        raise InputError(f"{cells.path}: which of {titles} holds the agents' ids? Name that column id.")
    ids = cells.ids(others[0])
    for row in (ids.is_null() | ~ids.is_first_distinct()).arg_true()[:1]:
        raise cells.error(row, f"the id {quoted(ids[row] or '')} is empty or repeated", others[0])
    notes.append(f"took the ids from the column {cells.titles[others[0]]!r}")
    return ids.to_list()


def _on_the_globe(degrees: NDArray[np.float64], metres: float) -> tuple[NDArray[np.float64], float]:
    """Points on the unit sphere, and the chord under an arc of that length."""
    longitude, latitude = np.radians(degrees).T
    points = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    return np.column_stack(points), float(2 * np.sin(min(metres / EARTH_RADIUS_M, np.pi) / 2))
