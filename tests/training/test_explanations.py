import pytest

import comity


@pytest.mark.parametrize("recipe", ["logistic", "bilstm", "cascade-band", "judge", "comity"])
def test_every_kind_of_model_points_at_the_word_that_it_learned(recipe, train_tiny, tmp_path):
    pace = {"learning_rate": 0.004} if recipe in ("judge", "comity") else None
    detector = comity.load(train_tiny(recipe, tmp_path / "model", pace))
    text = "we read this zapzap article"
    spans = detector.explain(text)
    assert [(text[span.start : span.end], span.label) for span in spans] == [("zapzap", "menace")]
