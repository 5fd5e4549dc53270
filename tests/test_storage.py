"""Model folders: those of every format still open, and a damaged one is named as such."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import comity
from comity.model import storage

# A tiny cascade with every kind of part and link, and the scores that it gave when it was written.
FORMAT_1 = Path(__file__).with_name("formats") / "model-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


def test_a_folder_of_format_1_gives_the_scores_that_it_gave():
    expected = json.loads((FORMAT_1 / "scores.json").read_bytes())
    results = list(comity.load(FORMAT_1).stream(list(expected)))
    assert [result.stage for result in results] == [stage for stage, _ in expected.values()]
    scores = [list(result.scores.values()) for result in results]
    # Int8 products round differently from one kind of CPU to the next.
    np.testing.assert_allclose(scores, [each for _, each in expected.values()], atol=0.01)


def test_writing_what_was_read_changes_nothing(tmp_path):
    storage.write(storage.read(FORMAT_1), tmp_path)
    assert all(file.read_bytes() == (FORMAT_1 / file.name).read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.json", "part-1.safetensors", "part-3.onnx", "router-1.safetensors"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-9])])
def test_a_missing_or_cut_file_is_damage(folder, name, harm):
    harm(folder / name)
    with pytest.raises(comity.ModelError, match="damaged"):
        comity.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": storage.FORMAT + 1}, "newer"),
        ({"labels": ["rude"]}, "damaged"),
        ({"stages": []}, "damaged"),
        ({"modes": {"balanced": [{"router": 7, "price": 1}]}}, "damaged"),
        ({"thresholds": {"rude": 2, "menace": 0.5}}, "damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_named(folder, changes, message):
    manifest = folder / storage.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | changes))
    with pytest.raises(comity.ModelError, match=message):
        comity.load(folder)


def test_no_kernel_is_given_an_array_of_the_wrong_shape():
    model = storage.read(FORMAT_1)
    for place, part in enumerate(model.parts):
        for name, array in part.arrays.items():
            parts = list(model.parts)
            parts[place] = replace(part, arrays=part.arrays | {name: array[..., :-1]})
            with pytest.raises(comity.ModelError, match="damaged"):
                replace(model, parts=parts).cascade()
