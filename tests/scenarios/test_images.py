import gzip

import numpy as np
import pytest

import gossipguard
from gossipguard.scenarios.planning import make_plan
from gossipguard.scenarios.tables import TableSource, load_table

RANDOM = np.random.default_rng(0)
IMAGES, LABELS = RANDOM.integers(256, size=(40, 6, 5), dtype=np.uint8), np.arange(40) % 4
IMAGES[:, 0] = 0  # no pixel is dropped for being constant
COLOUR = RANDOM.random((40, 3, 6, 5), np.float32)


def read(path, **keys):
    return load_table(TableSource(path=str(path), **keys), labels=True)


def idx(array):
    sizes = np.array(array.shape, ">u4").tobytes()
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype("u1").tobytes()


@pytest.mark.parametrize(
    ("arrays", "keys"),
    [
        ({"x": IMAGES, "y": LABELS}, {}),
        ({"Labels": LABELS[:, None], "IMAGES": IMAGES[..., None]}, {}),
        ({"arr_0": IMAGES[:, None], "arr_1": LABELS.astype(float)}, {}),
        ({"data": np.asfortranarray(IMAGES), "target": np.eye(4)[LABELS]}, {}),
        ({"X": IMAGES.reshape(40, -1), "Y": LABELS.astype("S1")}, {"shape": (6, 5)}),
        ({"a": IMAGES, "b": LABELS, "c": LABELS + 1}, {"target": "B"}),
        ({"train_images": IMAGES, "train_labels": LABELS, "val_images": COLOUR, "val_labels": LABELS}, {}),
    ],
)
def test_arrays_as_people_save_them_give_the_same_images(arrays, keys, tmp_path):
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    table = read(tmp_path / "set.npz", **keys)
    assert np.array_equal(table.features, IMAGES[:, None])
    assert (table.target.tolist(), table.classes, table.test) == (LABELS.tolist(), list("0123"), None)


def test_channels_come_first_whichever_way_they_were_saved(tmp_path):
    for name, images in [("first", COLOUR), ("last", np.moveaxis(COLOUR, 1, -1))]:
        np.savez(tmp_path / name, x=images, y=LABELS)
        assert np.array_equal(read(tmp_path / f"{name}.npz").features, COLOUR)


def test_a_table_of_pixels_takes_a_shape(tmp_path):
    header, cells = ",".join(["label", *(f"p{k}" for k in range(30))]), np.c_[LABELS, IMAGES.reshape(40, -1)]
    np.savetxt(tmp_path / "set.csv", cells, "%d", ",", header=header, comments="")
    assert np.array_equal(read(tmp_path / "set.csv", target="label", shape=(6, 5)).features, IMAGES[:, None])


def test_idx_files_bring_their_own_test_set_unless_rows_are_held_out(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES)))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(LABELS))
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(IMAGES[:7]))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(LABELS[:7]))
    for path in (tmp_path, tmp_path / "train-images-idx3-ubyte.gz"):
        problem = make_plan(gossipguard.load_scenario({"problem": {"path": path, "model": "mlp"}})).problem
        assert (len(problem.targets), problem.held_out[1].tolist()) == (40, LABELS[:7].tolist())
    tables = {"problem": {"path": tmp_path, "model": "logistic", "holdout": 0.5}}
    assert make_plan(gossipguard.load_scenario(tables)).problem.held_out[0].shape == (20, 30)
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(IMAGES[:7])[:-1])
    with pytest.raises(gossipguard.InputError, match=r"t10k-images-idx3-ubyte: .* cut short"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": IMAGES, "y": LABELS[1:]}, "y has 39 entries for 40 rows"),
        ({"x": IMAGES}, "which array holds the labels"),
        ({"a": IMAGES, "b": IMAGES, "y": LABELS}, "Set features to one of"),
        ({"x": COLOUR[..., :3], "y": LABELS}, "which axis of x"),
        ({"x": np.where(COLOUR > 0.9, np.nan, COLOUR), "y": LABELS}, "row 1 of x is not all finite"),
        ({"x": IMAGES, "y": np.where(LABELS == 3, np.nan, LABELS)}, "row 4 has no label"),
        ({"x": IMAGES, "y": 0 * LABELS}, "one class only"),
        ({"x": IMAGES, "y": LABELS.astype(object)}, "Python objects"),
        ({"x": IMAGES, "y": LABELS, "x_test": COLOUR, "y_test": LABELS}, "differ in shape"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(arrays, message, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(gossipguard.InputError, match=message):
        read(tmp_path / "set.npz")


def test_a_lower_dirichlet_deals_the_classes_out_less_evenly_and_loses_no_row():
    commonest = {}
    for value in (0.1, 100):
        problem = make_plan(gossipguard.load_scenario("digits", {"problem.dirichlet": value})).problem
        assert len(problem.targets) + len(problem.held_out[1]) == 1797
        shards = [problem.shard(agent)[1].astype(int) for agent in range(20)]
        commonest[value] = sum(np.bincount(each).max(initial=0) for each in shards) / len(problem.targets)
    assert commonest[100] < 0.2 < 0.5 < commonest[0.1]


def test_a_larger_count_adds_attackers_and_spares_those_that_are_named():
    def drawn(number):
        tables = {"attacker": [{"count": number, "kind": "drift"}, {"agents": ["2"]}]}
        attackers = make_plan(gossipguard.load_scenario(tables)).attackers
        return {i for i, each in attackers.items() if each.attack.kind == "drift"}

    assert not drawn(0)
    assert drawn(2) < drawn(7)
    assert len(drawn(7) - {1}) == 7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attacker.count": 21}, "only 20 agents to draw from"),
        ({"problem.sort_by": "target"}, "does not go with owner, sort_by"),
        ({"problem.model": "linear"}, "deals out classes"),
        ({"problem.dataset": "diabetes"}, "regression = true"),
        ({"problem.dataset": "breast-cancer", "problem.model": "convnet"}, "convnet needs images"),
        ({"problem.shape": [8, 9]}, "does not fit the table"),
        ({"problem.hidden": 100_000}, "may have 5,000,000 at most"),
        ({"problem.device": "cuda:99"}, "finds no GPU"),
        ({"problem.metrics": "f1"}, "unknown metric"),
        ({"optimiser.kind": "exact"}, "is for convex models"),
        ({"optimiser.rate": [0, 0]}, "some rate must be above 0"),
        ({"attacker.kind": "backdoor", "attacker.label": 10}, r"attacker\[1\].label: .* 0 to 9"),
    ],
)
def test_a_scenario_that_cannot_train_is_refused(changes, message):
    with pytest.raises(gossipguard.InputError, match=message):
        gossipguard.check("digits", changes=changes)
