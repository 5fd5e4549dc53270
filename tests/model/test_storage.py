"""Model folders: what is written reads back, and a damaged one is named as such."""

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import comity
from comity.model import storage
from comity.model.checksum import checksum
from comity.model.labels import Label
from comity.scorers.graph import Graph

# A tiny cascade with every kind of part and link.
FORMAT_1 = Path(__file__).parents[1] / "formats" / "model-1"


@pytest.fixture(params=[1, storage.FORMAT], ids="format-{}".format)
def folder(request, tmp_path):
    if request.param == 1:
        return shutil.copytree(FORMAT_1, tmp_path / "model")
    storage.write(storage.read(FORMAT_1), tmp_path)
    return tmp_path


def change(folder, changes):
    manifest = folder / storage.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | changes))


def test_the_bundled_model_is_mapped_and_a_copy_survives_being_written_over(tmp_path):
    shutil.copytree(storage.BUNDLED, tmp_path, dirs_exist_ok=True)
    mapped, copied = storage.read(storage.BUNDLED), storage.read(tmp_path)
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    sent = pickle.loads(pickle.dumps(mapped))
    assert checksum(mapped) == checksum(copied) == checksum(sent)
    assert isinstance(mapped.parts[-1].graph, Path)
    assert isinstance(sent.parts[-1].graph, bytes)  # The file may not be where it arrives.


def test_a_models_cascades_share_their_scorers_so_that_warming_one_warms_all(monkeypatch):
    detector = comity.load("accurate")
    detector.warm_up()
    monkeypatch.setattr(Graph, "_open", None)
    results = detector.stream(["eres un poco tonto", "women belong in the kitchen", "kill the process"])
    assert detector.stages[-1] in {result.stage for result in results}


def test_writing_what_was_read_changes_nothing(tmp_path_factory):
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    storage.write(storage.read(FORMAT_1), first)
    storage.write(storage.read(first), second)
    assert all(file.read_bytes() == (first / file.name).read_bytes() for file in second.iterdir())


def test_the_folder_describes_its_labels_and_languages(tmp_path):
    labels = (
        Label("rude", 0.25, perspective=("INSULT",)),
        Label("menace", 0.75, False, openai=("violence",)),
    )
    scale = {"balanced": {"rude": [(0.0, 0.0), (0.5, 0.7), (1.0, 1.0)]}}
    model = replace(
        storage.read(FORMAT_1), labels=labels, languages=("en", "hi-Latn"), perspective_scale=scale
    )
    storage.write(model, tmp_path)
    read = storage.read(tmp_path)
    assert (read.labels, read.languages, read.perspective_scale) == (labels, model.languages, scale)
    assert read.reading == model.reading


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
        ({"modes": {"balanced": [{"router": 7, "price": 1, "threshold": 1, "longest": 9}]}}, "damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_named(folder, changes, message):
    change(folder, changes)
    with pytest.raises(comity.ModelError, match=message):
        comity.load(folder)


@pytest.mark.parametrize(
    "labels",
    [
        (Label("a", 2), Label("b")),
        (Label("a"), Label("a")),
        (Label("a", default=False), Label("b", default=False)),
    ],
    ids=["threshold", "repeated", "all-optional"],
)
def test_labels_that_cannot_be_used_are_damage(tmp_path, labels):
    storage.write(replace(storage.read(FORMAT_1), labels=labels), tmp_path)
    with pytest.raises(comity.ModelError, match="damaged"):
        comity.load(tmp_path)


def test_no_kernel_is_given_an_array_of_the_wrong_shape():
    model = storage.read(FORMAT_1)
    for place, part in enumerate(model.parts):
        for name, array in part.arrays.items():
            parts = list(model.parts)
            parts[place] = replace(part, arrays=part.arrays | {name: array[..., :-1]})
            with pytest.raises(comity.ModelError, match="damaged"):
                replace(model, parts=parts).cascade()
