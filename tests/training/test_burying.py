import numpy as np
import pytest

from comity.training.data.burying import last_round
from comity.training.data.examples import Examples
from comity.training.fitting import loop

LABELS = {
    "you plonker": [0.9, 0.6],
    "a bit rude": [0.3, 0],
    "thanks": [0.02, 0],
    "I have read the article and its sources.": [0.01, 0],
}


def examples(texts):
    targets = np.array([LABELS[text] for text in texts] * 100, np.float32)
    return Examples.from_texts(list(texts) * 100, ("rude", "menace"), targets, None)


def test_a_buried_comment_keeps_its_highest_label_and_only_clean_text_is_added():
    found = last_round(examples(LABELS), 200, buried=0.5, seed=0)

    made = [row for row, text in enumerate(found.originals) if text not in LABELS]
    assert (len(found), len(made)) == (200, 100)
    buried = [found.originals[row].replace("I have read the article and its sources.", "") for row in made]
    assert {text.strip() for text in buried} == {"you plonker", "thanks", ""}
    wanted = [[LABELS.get(text.strip(), [0.01])[0], np.nan] for text in buried]
    np.testing.assert_allclose(found.targets[made], wanted, rtol=1e-6)


@pytest.mark.parametrize("texts", [["you plonker"], ["you plonker", "thanks"]])
def test_with_no_clean_prose_nothing_is_buried(texts):
    assert set(last_round(examples(texts), 50, buried=0.5, seed=0).originals) == set(texts)


def test_another_last_round_keeps_the_earlier_training(train_tiny, monkeypatch, tmp_path):
    step, steps = loop._step, []
    monkeypatch.setattr(loop, "_step", lambda *arguments: steps.append(None) or step(*arguments))

    def steps_with(**last):
        steps.clear()
        settings = {"epochs": 1, "least_steps": 0, "batch": 40} | last
        train_tiny("logistic", tmp_path / "model", settings, work=tmp_path / "work", force=True)
        return len(steps)

    assert steps_with() == 9
    assert steps_with(last_rows=80) == steps_with(last_rows=80, last_rate=0.5) == 2
    assert steps_with(last_rows=80) == 0
