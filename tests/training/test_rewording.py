import numpy as np
import pytest

from comity.errors import InputError
from comity.training.data.examples import Examples
from comity.training.data.groups import Groups
from comity.training.data.rewording import in_dialect, renaming, reworded
from comity.training.data.sources import read_dialect

LONG = (
    "on the second day of our long walk through the hills we met two elves who showed us the way to the inn"
)
LABELS = {LONG: 0.01, "I loathe elves": 0.9, "elves again": 0.4, "thanks, Mate": 0.02, "get lost mate": 0.8}


def found(reword, toxic_share=0.25):
    targets = np.array([[label] for label in LABELS.values()] * 100, np.float32)
    rows = reworded(
        Examples.from_texts(list(LABELS) * 100, ("rude",), targets, None), reword, 100, toxic_share, seed=0
    )
    return [
        (text, round(float(label), 2)) for text, (label,) in zip(rows.originals, rows.targets, strict=True)
    ]


def test_a_clean_comment_keeps_a_few_words_around_the_name():
    rows = found(renaming(Groups([["elves", "trolls"]])), 0)

    clean = [text for text, label in rows if label == 0.01]
    assert (len(rows), len(clean)) == (100, 100)
    assert all(text.replace("trolls", "elves") in LONG and len(text.split()) <= 10 for text in clean)
    assert all("elves" in text or "trolls" in text for text in clean)


def test_a_name_of_several_words_keeps_no_more_of_a_comment():
    rows = found(renaming(Groups([["two elves"]])), 0)
    assert all("two elves" in text and len(text.split()) <= 12 for text, _ in rows)
    assert len(rows) == 100


def test_a_dialect_changes_no_label():
    assert set(found(in_dialect({"mate": ["marra"]}))) == {("thanks, marra", 0.02), ("get lost marra", 0.8)}


def test_with_nothing_to_reword_there_are_no_rows():
    assert found(in_dialect({"mat": ["rug"]})) == []


def test_a_dialect_is_read_as_people_save_it(tmp_path):
    (file := tmp_path / "dialect.txt").write_text("Guy, my  man : Bloke,\r\n\r\nguy: chap", "utf-8-sig")
    assert read_dialect(str(file)) == {"guy": ["bloke", "chap"], "my man": ["bloke"]}


@pytest.mark.parametrize(("content", "cause"), [("guy: chap\nguy, bloke", "Line 2"), ("\n", "names no word")])
def test_a_bad_dialect_is_refused_with_its_cause(tmp_path, content, cause):
    (file := tmp_path / "dialect.txt").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_dialect(str(file))
