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
from comity.model import storage
from comity.server.protocols.perspective import scale
from comity.server.protocols.perspective.attributes import CORE

SCRIPT = Path(__file__).parents[2] / "scripts" / "fit_perspective_scale.py"


@pytest.mark.parametrize("mode", storage.MODES)
def test_the_bundled_scale_was_fitted_on_the_bundled_weights(mode):
    assert scale.caveat(mode) is None, "The weights have changed: run scripts/fit_perspective_scale.py."
    curves = scale.curves(mode)
    assert list(curves) == list(CORE.values())
    for curve in curves.values():
        values = [curve(p) for p in [0, *np.logspace(-9, 0, 500)]]
        assert values == sorted(values)
        assert (values[0], values[-1]) == (0, 1)


@pytest.fixture
def folder(tmp_path):
    """A model with another calibration than the bundled one."""
    folder = shutil.copytree(storage.BUNDLED, tmp_path / "model")
    manifest = json.loads((folder / storage.MANIFEST).read_text())
    manifest["stages"][0]["bias"][0] += 1e-6
    (folder / storage.MANIFEST).write_text(json.dumps(manifest))
    return folder


def test_a_folder_borrows_the_scale_until_it_is_fitted_on_the_even_rows(folder, tmp_path, served_detector):
    assert "approximate" in scale.caveat(str(folder))
    assert scale.curves(str(folder))["toxic"].knots == scale.curves("balanced")["toxic"].knots

    words = [
        "thanks",
        "garden",
        "silly",
        "wrong",
        "stupid",
        "hate",
        "idiot",
        "damn",
        "article",
        "you",
        "kill",
    ]
    texts = [f"{first} {second} {third}" for first in words for second in words for third in words[:5]]
    ours = served_detector.predict_proba(texts).astype(float)
    theirs = np.sqrt(ours)
    theirs[1::2] = 0
    pq.write_table(
        pa.table({"text": texts, **dict(zip(CORE, theirs.T, strict=True))}), tmp_path / "s.parquet"
    )
    subprocess.run([sys.executable, SCRIPT, tmp_path / "s.parquet", "--model", folder], check=True)

    assert scale.caveat(str(folder)) is None
    curve = scale.curves(str(folder))["toxic"]
    assert np.abs([curve(p) - np.sqrt(p) for p in ours[:, 0]]).mean() < 0.02


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "damaged"),
        ('{"format": 1, "weights": "", "modes": {"balanced": {"toxic": [[0, 1], [1, 0]]}}}', "does not rise"),
        ('{"format": 2}', "newer"),
    ],
)
def test_a_bad_scale_file_is_named(folder, content, cause):
    (folder / "perspective_scale.json").write_text(content)
    with pytest.raises(ModelError, match=cause):
        scale.curves(str(folder))
