import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import ModelError
from comity.detector import Detector
from comity.model import storage
from comity.model.labels import JIGSAW_LABELS
from comity.server.protocols.perspective import scale

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("mode", storage.MODES)
def test_the_bundled_model_has_rising_curves_for_every_mode(mode):
    model = storage.read(storage.BUNDLED)
    fitted = model.perspective_scale.get(mode, {})
    assert set(fitted) >= set(JIGSAW_LABELS), "The weights are new: run scripts/fit_perspective_scale.py."
    for curve in scale.curves(model, mode).values():
        values = [curve(p) for p in [0, *np.logspace(-9, 0, 500)]]
        assert values == sorted(values)
        assert (values[0], values[-1]) == (0, 1)


@pytest.mark.parametrize("threshold", [0.01, 0.5, 0.95])
def test_without_a_fitted_curve_the_labels_threshold_becomes_the_usual_one(threshold):
    curve = scale.unfitted(threshold)
    assert [curve(p) for p in (0, threshold, 1)] == pytest.approx([0, 0.8, 1])


@pytest.mark.parametrize("knots", [[], [(0, 1), (1, 0)], [(0, 0), (0.5, 0.5)], [(0, 0), (0, 0.5), (1, 1)]])
def test_a_curve_that_does_not_rise_is_refused(knots):
    with pytest.raises(ModelError, match="does not rise"):
        scale.through(knots)


@pytest.fixture
def format_1(tmp_path):
    """A folder of format 1 whose first label is `toxic`."""
    folder = shutil.copytree(ROOT / "tests/formats/model-1", tmp_path / "model")
    manifest = (folder / storage.MANIFEST).read_text()
    first = json.loads(manifest)["labels"][0]
    (folder / storage.MANIFEST).write_text(manifest.replace(f'"{first}"', '"toxic"'))
    return folder


def test_format_1_keeps_the_releases_curves_or_its_own_also_when_saved_again(format_1, tmp_path):
    def toxicity(folder):
        return scale.curves(storage.read(folder), "balanced")["toxic"](0.1095)

    assert toxicity(format_1) == 0.5
    own = {"format": 1, "weights": "", "modes": {"balanced": {"toxic": [[0, 0], [0.1095, 0.3], [1, 1]]}}}
    (format_1 / "perspective_scale.json").write_text(json.dumps(own))
    storage.write(storage.read(format_1), tmp_path)
    assert toxicity(format_1) == toxicity(tmp_path) == 0.3


def test_a_damaged_scale_file_of_format_1_is_named(format_1):
    (format_1 / "perspective_scale.json").write_text("{")
    with pytest.raises(ModelError, match=r"perspective_scale\.json"):
        storage.read(format_1)


def test_the_script_fits_every_mode_on_the_even_rows_and_changes_no_score(format_1, tmp_path, toy):
    model = storage.read(format_1)
    ours = Detector(model, "balanced").predict_proba(toy.texts)[:, 0].astype(float)
    theirs = 0.5 + np.sqrt(ours) / 2
    table = pa.table({"text": np.repeat(toy.texts, 2), "TOXICITY": np.outer(theirs, [1, 0]).ravel()})
    pq.write_table(table, tmp_path / "scores.parquet")
    script = ROOT / "scripts/fit_perspective_scale.py"
    subprocess.run([sys.executable, script, tmp_path / "scores.parquet", "--model", format_1], check=True)

    fitted = storage.read(format_1)
    assert fitted.perspective_scale.keys() == model.modes.keys()
    curve = scale.curves(fitted, "balanced")["toxic"]
    assert np.abs([curve(p) for p in ours] - theirs).mean() < 0.02
    np.testing.assert_allclose(Detector(fitted, "balanced").predict_proba(toy.texts)[:, 0], ours)
