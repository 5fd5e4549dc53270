import json
import sys

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError
from comity.evaluation import cost

TEXTS = ["You absolute idiot.", "Thanks for your help.", "", "That was a stupid edit, but no harm done."]


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "SECONDS", 0)

    def run(*options, texts=TEXTS):
        path = tmp_path / "comments.csv"
        path.write_text("id,text\n" + "".join(f'{row},"{text}"\n' for row, text in enumerate(texts)))
        result = CliRunner().invoke(app, ["benchmark", str(path), *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_json_accounts_for_every_comment_and_stage(benchmark, model):
    result = json.loads(benchmark("--json", "--model", model, "--sample", "2", "--threads", "1"))
    detector = comity.load(model)
    stages = [answer.stage for answer in detector.stream(TEXTS)]
    answered = {name: share["answered"] for name, share in result["stages"].items()}
    assert answered == {name: stages.count(name) / 4 for name in detector.stages}
    assert sum(share["time"] for share in result["stages"].values()) == pytest.approx(1)
    assert (result["latency"]["trials"], result["latency"]["comments"]) == (10, 2)
    assert (result["threads"], result["throughput"]["comments"]) == (1, 4)
    if sys.platform != "win32":
        assert result["peak_memory_mb"] >= result["peak_memory_before_mb"] > 10


def test_the_readable_form_names_its_method(benchmark):
    shown = benchmark("--model", "fast")
    assert "10 trials of 4 comments" in shown
    assert "screen answers 100.0% of the batch" in shown


def test_a_file_with_no_comments_is_refused(benchmark):
    with pytest.raises(InputError, match="no comments"):
        benchmark(texts=[])
