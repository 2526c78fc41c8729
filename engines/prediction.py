"""Predicting with a `model.json`. No code that it names is run."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import structlog

from ..common import kinds
from ..common.errors import InputError
from ..common.files import read_json
from ..common.lanes import Array
from ..node.objectives import LinearModel, Objective
from ..node.objectives.neural import TorchObjective
from ..node.units import standard_rows
from ..scenarios.readers.arrays import holds_arrays
from ..scenarios.readers.files import MAX_CELLS
from ..scenarios.readers.spreadsheet import write_csv
from ..scenarios.readers.tables.encoding import encode_features
from ..scenarios.readers.tables.images import numbered, pixels, read_pixels
from ..scenarios.readers.tables.sources import read_source
from ..scenarios.tables import TableSource
from .modelfile import FILE, VERSION, Model, Network


def load_model(path: str | Path) -> "Predictor":
    """From a `model.json`, or the folder of a run or a device that holds one."""
    path = Path(path) / FILE if Path(path).is_dir() else Path(path)
    return Predictor(read_json(path, Model, VERSION), path)


class Predictor:
    def __init__(self, model: Model, path: Path) -> None:
        if not model.completed:
            raise InputError(f"{path}: its agents have not settled on a model yet")
        if not model.kind:
            raise InputError(
                f"{path}: does not say what kind of model it holds. Let its device write it again"
            )
        if model.kind not in kinds.names(Objective) or not model.target:
            raise InputError(f"{path}: only the built-in models of a table can predict")
        self.model, self.state = model, np.array(model.completed.estimate)
        self.shape: tuple[int, ...] = ()  # of an image
        if model.network:
            self._take_network(model.network, path)
        else:
            self._take_linear(path)
        if model.status not in ("converged", "trained", "unknown"):
            doubt = "no answer" if model.network else "not the pooled fit"
            structlog.get_logger().warning(f"this model is {doubt}: its run's status is {model.status!r}")

    def _take_linear(self, path: Path) -> None:
        model, outcomes = self.model, max(2, len(self.model.classes))
        self.objective = kinds.build(
            Objective, model.kind, {"outcomes": outcomes} if model.kind == "softmax" else {}
        )
        width, rest = divmod(len(self.state), outcomes - 1)
        sized = width and not rest and len(self.state) == len(model.parameters)
        if not (
            isinstance(self.objective, LinearModel)
            and sized
            and self.objective.dimension(width) == len(self.state)
        ):
            raise InputError(f"{path}: its parameters and its estimate do not fit together")
        prefix = f"{model.classes[1]}: " if outcomes > 2 else ""
        self._name_columns([name.removeprefix(prefix) for name in model.parameters[: width - 1]])

    def _take_network(self, network: Network, path: Path) -> None:
        self.objective = kinds.build(
            Objective, self.model.kind, network.parameters | {"device": "cpu"}, str(path)
        )
        if isinstance(self.objective, TorchObjective):
            self.shape, self.scaling = self.objective.row_shape, network.scaling
            width = math.prod(self.shape) if self.shape else len(network.scaling.features)
            classes = self.objective.outcomes == max(1, len(self.model.classes))
            if classes and width <= MAX_CELLS and self.objective.dimension(width) == len(self.state):
                self._name_columns(network.columns or numbered(width))
                return
        raise InputError(f"{path}: its network and its estimate do not fit together")

    def _name_columns(self, names: list[str]) -> None:
        sources = {
            f"{column}={level}": column
            for column, levels in self.model.categories.items()
            for level in levels
        }
        self.names, self.columns = names, list(dict.fromkeys(sources.get(name, name) for name in names))

    def predict(self, table: Any) -> np.ndarray:
        """A number in the target's unit, or a label, for each row. One with a gap gets NaN or None.

        `table` is a file, a data frame, a dict of columns, or an array with the model's `columns` in order.
        A model of images also takes an array or a file of them.
        """
        return self.predictions(table)["prediction"].to_numpy()

    def predictions(self, table: Any) -> pl.DataFrame:
        """The column `prediction`, and for classes also the chance of each."""
        features = self._features(table)
        known = pl.Series(np.asarray(~np.isnan(features).any(axis=1)))
        values = self._predicted(np.nan_to_num(features))
        columns = {"prediction": values}
        if self.objective.labels:
            classes = np.array(self.model.classes or ("0", "1"))
            columns = {"prediction": classes[values.argmax(axis=1)]}
            columns |= {
                f"chance of {label}": chances for label, chances in zip(classes, values.T, strict=True)
            }
        return pl.DataFrame(columns).select(pl.when(known).then(pl.all()))

    def write(self, table: Any, out: str | Path) -> pl.DataFrame:
        if Path(out).exists():
            raise InputError(f"{out}: already exists, and nothing is overwritten")
        write_csv(frame := self.predictions(table).with_row_index("row", 1), Path(out))
        return frame

    def _predicted(self, features: Array) -> Array:
        """The target, or a chance for each class."""
        if isinstance(self.objective, LinearModel):
            return self.objective.predict(self.state, np.column_stack([features, np.ones(len(features))]))
        assert isinstance(self.objective, TorchObjective)
        rows = features.reshape(-1, *self.shape) if self.shape else features
        rows = standard_rows(self.scaling, rows, np.zeros(0))[0].astype(np.float32)
        outputs = self.objective.outputs(self.state.astype(np.float32), rows).astype(float)
        if self.objective.labels:
            chances = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            return np.asarray(chances / chances.sum(axis=1, keepdims=True))
        return np.asarray(self.scaling.target_centre + self.scaling.target_scale * outputs[:, 0])

    def _features(self, table: Any) -> Array:
        if isinstance(table, str | Path) and holds_arrays(Path(table)):
            return self._flat(table, read_pixels(Path(table), self.shape or None))
        if isinstance(table, np.ndarray) and (self.shape or table.ndim > 2):
            return self._flat("the array", pixels("predict", "the array", table, self.shape or None))
        if not isinstance(table, str | Path):
            # Through a file, so that a frame's text and gaps are read exactly as a file's are.
            # The index keeps a row of gaps from passing for an empty line.
            with tempfile.TemporaryDirectory() as folder:
                self._frame(table).with_row_index("(row)").write_parquet(
                    path := Path(folder, "table.parquet")
                )
                return self._features(path)
        levels: dict[str, Any] = {column: list(each) for column, each in self.model.categories.items()}
        source = TableSource(path=str(table), features=self.columns, categories=levels)
        features = encode_features(read_source(source), source)
        if features.shape[1] != len(self.names):
            raise InputError(f"{table}: a column holds text where the model was fitted on numbers")
        return features

    def _flat(self, place: object, images: Array) -> Array:
        if (rows := images.reshape(len(images), -1)).shape[1] != len(self.names):
            raise InputError(
                f"{place}: a row has {rows.shape[1]:,} values, and the model takes {len(self.names):,}"
            )
        return rows

    def _frame(self, table: Any) -> pl.DataFrame:
        if isinstance(table, Mapping) or hasattr(table, "columns"):
            names = table if isinstance(table, Mapping) else table.columns
            return pl.DataFrame({str(name): list(table[name]) for name in names}, strict=False).fill_nan(None)
        if (rows := np.asarray(table)).ndim != 2 or rows.shape[1] != len(self.columns):
            raise InputError(
                f"expected rows of {len(self.columns)} cells, for {', '.join(self.columns[:20])}"
            )
        return self._frame(dict(zip(self.columns, rows.T.tolist(), strict=True)))
