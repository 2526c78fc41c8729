"""Predicting with a `model.json`. No code that it names is run."""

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
from ..scenarios.readers.spreadsheet import write_csv
from ..scenarios.readers.tables.encoding import encode_features
from ..scenarios.readers.tables.sources import read_source
from ..scenarios.tables import TableSource
from .modelfile import FILE, VERSION, Model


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
        outcomes = max(2, len(model.classes))
        objective = kinds.build(
            Objective, model.kind, {"outcomes": outcomes} if model.kind == "softmax" else {}
        )
        assert isinstance(objective, LinearModel)
        width, rest = divmod(len(self.state), outcomes - 1)
        if (
            rest
            or not width
            or len(self.state) != len(model.parameters)
            or objective.dimension(width) != len(self.state)
        ):
            raise InputError(f"{path}: its parameters and its estimate do not fit together")
        prefix = f"{model.classes[1]}: " if outcomes > 2 else ""
        self.objective = objective
        self.names = [name.removeprefix(prefix) for name in model.parameters[: width - 1]]
        sources = {
            f"{column}={level}": column for column, levels in model.categories.items() for level in levels
        }
        self.columns = list(dict.fromkeys(sources.get(name, name) for name in self.names))
        if model.status not in ("converged", "unknown"):
            structlog.get_logger().warning(
                f"this model is not the pooled fit: its run's status is {model.status!r}"
            )

    def predict(self, table: Any) -> np.ndarray:
        """A number in the target's unit, or a label, for each row. One with a gap gets NaN or None.

        `table` is a file, a data frame, a dict of columns, or an array with the model's `columns` in order.
        """
        return self.predictions(table)["prediction"].to_numpy()

    def predictions(self, table: Any) -> pl.DataFrame:
        """The column `prediction`, and for classes also the chance of each."""
        features = self._features(table)
        known = pl.Series(np.asarray(~np.isnan(features).any(axis=1)))
        values = self.objective.predict(
            self.state, np.column_stack([np.nan_to_num(features), np.ones(len(known))])
        )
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

    def _features(self, table: Any) -> Array:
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

    def _frame(self, table: Any) -> pl.DataFrame:
        if isinstance(table, Mapping) or hasattr(table, "columns"):
            names = table if isinstance(table, Mapping) else table.columns
            return pl.DataFrame({str(name): list(table[name]) for name in names}, strict=False).fill_nan(None)
        if (rows := np.asarray(table)).ndim != 2 or rows.shape[1] != len(self.columns):
            raise InputError(
                f"expected rows of {len(self.columns)} cells, for {', '.join(self.columns[:20])}"
            )
        return self._frame(dict(zip(self.columns, rows.T.tolist(), strict=True)))
