"""The papers' figures at a small size, and how their claims are judged."""

import csv
import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from gossipguard import InputError
from gossipguard.analysis.experiments.reproduction import figures, reproduce, setups
from gossipguard.analysis.experiments.reproduction.claims import Curve, FigureResult, better, far_better
from gossipguard.analysis.experiments.roc import Roc, roc


def curves(*aucs):
    return [Curve("", "td", "nd", 1, 1, Roc(auc, 0, auc - 0.005, auc + 0.005, 0, 0, [])) for auc in aucs]


def test_the_area_is_scikit_learns_also_with_ties():
    random = np.random.default_rng(0)
    labels = random.random((500, 4)) < 0.25
    scores = (random.normal(size=labels.shape) + labels).round(1)
    found = roc([scores], [labels])
    assert found.auc == pytest.approx(roc_auc_score(labels.ravel(), scores.ravel()), abs=1e-5)
    assert found.auc - 0.04 < found.auc_low < found.auc < found.auc_high < found.auc + 0.04
    assert found.pd_at_1pct == pytest.approx(
        (scores[labels] > np.sort(scores[~labels])[-16]).mean(), abs=0.02
    )


@pytest.mark.parametrize(
    ("relation", "these", "holds"),
    [(better, (0.9, 0.801), True), (better, (0.801, 0.801), False), (better, (0.9, 0.7), False),
     (far_better, (0.95, 0.95), True), (far_better, (0.95, 0.85), False)],
)  # fmt: skip
def test_a_claim_needs_support_and_no_case_against_it(relation, these, holds):
    found = FigureResult("5", "")
    found.compare("It is so.", relation, curves(*these), curves(0.8, 0.8))
    assert found.claims[0].holds is holds


@pytest.mark.parametrize(("kind", "nd", "nl"), [("td", 0.761, 0.658), ("sd", 0.995, 0.954)])
def test_td_and_sd_agree_with_an_independent_implementation(kind, nd, nl):
    found = setups.evaluate(setups.Method(kind, 1), setups.NEXT_TO, 3000, None)
    assert (found["nd"].auc, found["nl"].auc) == pytest.approx((nd, nl), abs=0.02)


def test_an_interrupted_reproduction_resumes(tmp_path, monkeypatch):
    def interrupt(size):
        raise KeyboardInterrupt

    monkeypatch.setattr(setups, "QUICK", setups.Size(300, 200, 40, 5))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(figures.FIGURES, "slides", interrupt)
        reproduce([10, "slides"], quick=True, out=tmp_path)
    monkeypatch.setitem(figures.FIGURES, "10", interrupt)
    reproduce([10, "slides"], quick=True, out=tmp_path)

    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert list(rows[0])[:8] == ["figure", "setting", "method", "task", "k", "d", "auc", "pd_at_1pct"]
    assert {row["method"] for row in rows} == {"td", "sd", "sdnn", "cnn"}
    assert {claim["figure"] for claim in json.loads((tmp_path / "claims.json").read_text())} == {
        "10",
        "slides",
    }
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        "10.png",
        "10.pdf",
        "slides.png",
        "slides.pdf",
    }
    with pytest.raises(InputError, match="another size"):
        reproduce([10], out=tmp_path)


def test_an_unknown_figure_and_a_used_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="unknown figure '4'"):
        reproduce([4], out=tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="nothing is overwritten"):
        reproduce([5], out=tmp_path)
