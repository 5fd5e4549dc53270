import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from comity import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.tables.labelled import read_labelled


@pytest.fixture
def write(tmp_path):
    def saved(content, name="data.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return saved


def test_jigsaw_labels_are_found_in_any_order_and_case(write):
    header = ",".join(label.replace("_", " ").title() for label in reversed(JIGSAW_LABELS))
    data = read_labelled(write(f"id,comment_text,seen,{header}\n1,hello,1,1,0,0,0,0,0\n"))
    assert (data.texts, data.labels, data.weights) == (["hello"], JIGSAW_LABELS, None)
    assert_array_equal(data.targets, [[0, 0, 0, 0, 0, 1]])
    assert data.targets.dtype == np.float32


def test_every_spelling_of_a_label_is_read(write):
    values = ["TRUE", "yes", "1.0", " 1 ", "No", "false", "0", "0.25", "0,5", "", "-1", "-1.0", "NA", "NaN"]
    data = read_labelled(write("text;rude\n" + "".join(f"a;{value}\n" for value in values)))
    assert_array_equal(data.targets[:, 0], [1, 1, 1, 1, 0, 0, 0, 0.25, 0.5, nan, nan, nan, nan, nan])


def test_ids_counts_and_words_are_not_labels(write):
    data = read_labelled(write(",user_id,text,votes,lang,spam,rude\n0,1,a,0,en,0,1\n1,0,b,7,en,1,\n"))
    assert data.labels == ("spam", "rude")


def test_named_labels_keep_the_order_given(write):
    data = read_labelled(write("text,a,B,c\nx,0,1,0\n"), labels=["b", "a"])
    assert data.labels == ("b", "a")
    assert_array_equal(data.targets, [[1, 0]])


def test_typed_files_give_the_same_labels(write, tmp_path):
    columns = {"text": ["a", "b", None], "x": [True, False, None], "y": [0.5, nan, 1], "spans": [[1], [], []]}
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    lines = '{"text": "a", "x": true, "y": 0.5}\n{"text": "b", "x": false, "y": NaN}\n{"y": 1, "spans": []}'
    for path in (tmp_path / "data.parquet", write(lines, "data.jsonl")):
        data = read_labelled(path)
        assert (data.texts, data.labels) == (["a", "b", ""], ("x", "y"))
        assert_array_equal(data.targets, [[1, 0.5], [0, nan], [nan, 1]])


def test_weights_are_found_or_named(write):
    path = write('text,rude,Weight,share\na,1,"9,5",1\nb,0,1,0.5\n')
    assert_array_equal(read_labelled(path).weights, [9.5, 1])
    data = read_labelled(path, weight_column="share")
    assert data.labels == ("rude",)
    assert_array_equal(data.weights, [1, 0.5])


def test_labels_from_another_file_are_matched_by_id(write):
    comments = write("id,comment_text\n007,a\n7,b\n")
    data = read_labelled(comments, labels_file=write("id,toxic\n9,0\n7,-1\n007,1\n", "labels.csv"))
    assert_array_equal(data.targets, [[1], [nan]])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("id,toxic\n1,0\n", "data.csv, line 3: the id '2' is not in"),
        ("id,toxic\n1,0\n2,0\n1,1\n", "labels.csv, line 4: the id '1' has been used before"),
        ("id,toxic\n2,maybe\n1,0\n", "labels.csv, line 2: the column 'toxic' holds 'maybe'"),
        ("id,toxic\n", "the id '1' is not in"),
    ],
)
def test_a_labels_file_that_does_not_match_is_reported(write, labels, message):
    with pytest.raises(InputError, match=message):
        read_labelled(write("id,text\n1,a\n2,b\n"), labels_file=write(labels, "labels.csv"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,rude\n", {}, "no rows"),
        ("text,stars\na,5\n", {}, "no column of labels.*'text', 'stars'"),
        ("text,rude\na,1\nb,0\nc,maybe\n", {}, "line 4: the column 'rude' holds 'maybe'"),
        ("text,toxic\na,2\n", {}, "line 2: the column 'toxic' holds '2'"),
        ("text,rude\na,1\n", {"labels": ["mean"]}, "no column 'mean'"),
        ("text,rude\na,1\n", {"labels": ["rude", "Rude"]}, "named twice"),
        ("text,rude\na,1\n", {"labels": "rude"}, "must be a list"),
        ("text,rude\na,1\n", {"labels": ["text"]}, "does not hold numbers"),
        ("text,rude,weight\na,1,-2\n", {}, "line 2: the column 'weight' holds '-2'"),
        ('text,rude,weight\na,1,"1,500"\n', {}, "holds '1,500'"),
        ("text,rude,weight\na,1,0\n", {}, "every weight"),
    ],
)
def test_unusable_labels_are_reported(write, content, options, message):
    with pytest.raises(InputError, match=message):
        read_labelled(write(content), **options)


def test_a_column_of_groups_is_text_and_never_a_label(write):
    data = read_labelled(write("text,Is New,rude\na,1,0\nb, 0,1\nc,,1\n"), group_column="is_new")
    assert (data.labels, data.groups) == (("rude",), ["1", "0", ""])
    for column, message in (("text", "names of groups"), ("age", "no column 'age'")):
        with pytest.raises(InputError, match=message):
            read_labelled(write("text,rude\na,1\n"), group_column=column)
