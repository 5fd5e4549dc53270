import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from comity import InputError
from comity.model.labels import JIGSAW_LABELS, STANDARD
from comity.tables.labelled import read_labelled, read_texts


@pytest.fixture
def write(tmp_path):
    def saved(content, name="data.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return saved


def test_jigsaw_labels_are_found_in_any_order_and_case(write):
    header = ",".join(label.replace("_", " ").title() for label in reversed(JIGSAW_LABELS))
    data = read_labelled(write(f"id,comment_text,seen,{header}\n1,hello,1,1,0,0,0,0,0\n"), known=STANDARD)
    assert (data.texts, data.labels, data.weights) == (["hello"], JIGSAW_LABELS, None)
    assert_array_equal(data.targets, [[0, 0, 0, 0, 0, 1]])
    assert data.targets.dtype == np.float32


def test_every_spelling_of_a_label_is_read(write):
    values = ["TRUE", "yes", "1.0", " 1 ", "No", "false", "0", "0.25", "0,5", "", "-1", "-1.0", "NA", "NaN"]
    values += ["Y", "n", "Toxic", "clean", "non-toxic"]
    data = read_labelled(write("text;rude\n" + "".join(f"a;{value}\n" for value in values)))
    assert_array_equal(
        data.targets[:, 0], [1, 1, 1, 1, 0, 0, 0, 0.25, 0.5, nan, nan, nan, nan, nan, 1, 0, 1, 0, 0]
    )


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
        ("id,toxic\n", "labels.csv has a header but no rows"),
    ],
)
def test_a_labels_file_that_does_not_match_is_reported(write, labels, message):
    with pytest.raises(InputError, match=message):
        read_labelled(write("id,text\n1,a\n2,b\n"), labels_file=write(labels, "labels.csv"), known=STANDARD)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,rude\n", {}, "no rows"),
        ("text,stars\na,5\n", {}, "no column of labels.*'text', 'stars'"),
        ("text,rude\na,1\nb,0\nc,maybe\n", {}, "line 4: the column 'rude' holds 'maybe'"),
        ("text,toxic\na,2\n", {"known": STANDARD}, "line 2: the column 'toxic' holds '2'"),
        ("text,rude\na,1\n", {"labels": ["mean"]}, "no column 'mean'"),
        ("text,rude\na,1\n", {"labels": ["rude", "Rude"]}, "named twice"),
        ("text,rude\na,1\n", {"labels": "rude"}, "must be a list"),
        ("text,rude\na,1\n", {"labels": ["text"]}, "does not hold numbers"),
        ("text,rude,weight\na,1,-2\n", {}, "line 2: the column 'weight' holds '-2'"),
        ('text,rude,weight\na,1,"1,500"\n', {}, "holds '1,500'"),
        ("text,rude,weight\na,1,0\n", {}, "every weight"),
        ("text,rude\na,1\nb,0\nc,-\n", {}, "holds '-'"),
        ("text,removed,is_reply\na,1,0\n", {}, "'removed', 'is_reply'. Name them with --labels"),
        ("text,removed,spam\na,1,0\n", {"new_labels": False}, "'removed', 'spam'. Name them with --labels"),
        ("text,label,spam\na,fine,0\nb,rude,1\n", {}, "'spam', 'label'. Name them with --labels"),
        ("text,kind\na,fine\nb,rude\n", {}, "--labels COLUMN --clean-class NAME"),
        ("text,kind\na,0\nb,2\n", {"labels": ["kind"]}, "holds '2'.*--clean-class NAME"),
        ("text,kind\na,fine\nb,rude\n", {"clean_class": "ok"}, "no column with the class 'ok'"),
        ("text,kind\na,fine\nb,rude\n", {"labels": ["kind"], "clean_class": "ok"}, "classes 'fine', 'rude'"),
        ("text,kind\na,fine\n", {"clean_class": "fine"}, "at least one other"),
        ("text,a,b\nx,0,1\n", {"labels": ["a", "b"], "clean_class": "ok"}, "not among the label columns"),
        (
            "text,n\n" + "".join(f"a,{n}\n" for n in range(60)),
            {"labels": ["n"], "clean_class": "0"},
            "over 50",
        ),
        ("text,rude\na,1\n", {"label_map": {"mean": "toxic"}}, "the file's labels are 'rude'"),
        (
            "text,rude\na,1\n",
            {"label_map": {"rude": "toxik"}, "known": ["toxic"], "new_labels": False},
            "the model's labels are 'toxic'",
        ),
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


SIX = ",".join(JIGSAW_LABELS)


@pytest.mark.parametrize(
    ("header", "new_labels", "labels", "left_out"),
    [
        (f"{SIX},sexual", True, (*JIGSAW_LABELS, "sexual"), None),
        (f"{SIX},sexual,seen", True, (*JIGSAW_LABELS, "sexual"), "seen"),
        ("spam,toxic,is_reply", True, ("toxic", "spam"), "is_reply"),
        ("spam,toxic", False, ("toxic",), "spam"),
        ("removed", False, ("removed",), None),
    ],
)
def test_the_columns_that_are_taken_and_left_out_are_named(write, header, new_labels, labels, left_out):
    path = write(f"text,{header}\na{',1' * len(header.split(','))}\n")
    data = read_labelled(path, known=STANDARD, new_labels=new_labels)
    assert data.labels == data.columns == labels
    assert all(repr(label) in data.notes[0] for label in labels)
    assert data.notes[1:] == (f"Left out {left_out!r}. To choose the columns, use --labels.",) * bool(
        left_out
    )


@pytest.mark.parametrize("labels", [None, ["Kind"]])
@pytest.mark.parametrize(
    ("values", "clean", "names"),
    [
        (["rude", "Fine", " hate", "", "RUDE", "rude", "fine"], "fine", ("hate", "rude")),
        (["rude", "fine.", "hate", "NA", "rude", "rude", "ｆｉｎｅ"], "fine", ("hate", "rude")),
        (["1", "2", "0", "-1", "1.0", "1", "2.0"], "2", ("0", "1")),
    ],
)
def test_a_column_of_classes_gives_a_label_for_each_but_the_clean_one(write, labels, values, clean, names):
    path = write("text,is_reply,kind\n" + "".join(f"a,1,{value}\n" for value in values))
    data = read_labelled(path, labels=labels, clean_class=clean)
    assert (data.labels, data.clean_class) == (names, clean)
    assert_array_equal(data.targets.T, [[0, 0, 1, nan, 0, 0, 0], [1, 0, 0, nan, 1, 1, 0]])


@pytest.mark.parametrize(("clean", "name", "targets"), [("0", "kept", [1, 0]), ("1", "not_kept", [0, 1])])
def test_two_numbered_classes_are_named_after_their_column(write, clean, name, targets):
    data = read_labelled(write("text,kept\na,1\nb,0\n"), clean_class=clean)
    assert (data.labels, data.targets[:, 0].tolist()) == ((name,), targets)


def test_a_model_of_classes_finds_its_column_and_the_clean_class(write):
    path = write("text,kind\na,fine\nb,rude\nc,hate\n")
    data = read_labelled(path, known=["rude", "hate"], new_labels=False)
    assert (data.labels, data.clean_class) == (("hate", "rude"), "fine")


@pytest.mark.parametrize(
    ("clean", "options"),
    [
        ("Neutral", {}),
        ("Neutral", {"known": ["toxic"], "new_labels": False}),
        ("polite", {"clean_class": "polite"}),
        ("polite", {"clean_class": "polite", "labels": ["rude", "hate"]}),
    ],
)
def test_the_clean_column_of_one_hot_classes_is_no_label(write, clean, options):
    data = read_labelled(write(f"text,{clean},rude,hate\na,1,,\nb,0,1,0\nc,0,0,1\n"), **options)
    assert (data.labels, data.clean_class) == (("rude", "hate"), clean)
    assert_array_equal(data.targets, [[0, 0], [1, 0], [0, 1]])


def test_one_hot_classes_with_no_clean_one_get_a_warning(write):
    assert "--clean-class" in read_labelled(write("text,polite,rude\na,1,0\nb,0,1\n")).notes[-1]


def test_labels_and_classes_can_be_renamed_and_merged(write):
    path = write("text,abuse,spite,insult,seen\na,1,,0,1\nb,0,,0,1\nc,0,0,1,1\n")
    data = read_labelled(
        path, known=STANDARD, new_labels=False, label_map={"Abuse": "toxic", "spite": "toxic"}
    )
    assert data.labels == ("insult", "toxic")
    assert_array_equal(data.targets.T, [[0, 0, 1], [1, nan, 0]])
    path = write("text,class\na,0\nb,1\nc,2\n")
    data = read_labelled(path, clean_class="2", label_map={"0": "identity_hate", "1": "2"})
    assert (data.labels, data.targets[:, 0].tolist()) == (("identity_hate",), [1, 0, 0])


def test_a_labels_file_beside_the_comments_is_found(write):
    beside = write("id,toxic\nb,0\na,1\n", "test_labels.csv")
    for labels in (None, ["toxic"]):
        data = read_labelled(write("id,text\na,x\nb,y\n", "test.csv"), labels=labels)
        assert (data.labels_file, data.targets[:, 0].tolist()) == (beside, [1, 0])


def test_parquet_numbers_are_read_to_the_last_bit(tmp_path):
    values = np.random.default_rng(0).random(500)
    pq.write_table(
        pa.table({"text": ["a"] * 500, "x": values, "y": np.float32(values)}), tmp_path / "a.parquet"
    )
    assert_array_equal(read_labelled(tmp_path / "a.parquet").targets.T, np.float32([values, values]))


def test_a_zip_is_read_if_it_holds_one_whole_file(tmp_path):
    path = tmp_path / "train.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("train.csv", "text,rude\nfirst,1\nsecond,0\n")
        archive.writestr("__MACOSX/._train.csv", "")
    assert (read_labelled(path).targets.tolist(), read_texts(path)) == ([[1], [0]], ["first", "second"])
    path.write_bytes(path.read_bytes().replace(b"first,1", b"first,0"))
    with pytest.raises(InputError, match="damaged"):
        read_labelled(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("test.csv", "text\nthird\n")
    with pytest.raises(InputError, match="a zip of 2 files"):
        read_labelled(path)
