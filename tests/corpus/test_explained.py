import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.formats import Format

SPAN = {"start": 5, "end": 10, "label": "toxic", "score": 0.75, "text": "idiot"}
CSV = "id,text\nidiot,🙂 an idiot!\n008,fine\n"


def test_spans_are_json_in_a_csv_cell(scored_rows):
    header, flagged, clean = scored_rows(CSV, explain=True, prefix="x_")
    assert header == ["id", "text", "x_toxic", "x_flagged", "x_spans"]
    assert (flagged[1], json.loads(flagged[-1]), json.loads(clean[-1])) == ("🙂 an idiot!", [SPAN], [])


def test_spans_are_a_list_in_json_lines(scored):
    assert json.loads(scored('{"text": "\\ud83d an idiot"}', "in.jsonl", explain=True))["spans"] == [SPAN]


def test_masking_changes_only_the_comments(scored_rows):
    expected = scored_rows(CSV)
    expected[1][1] = "🙂 an *****!"
    assert scored_rows(CSV, mask=True) == expected


def test_masked_text_needs_no_filter(scored):
    assert (
        scored("idiot idiot\nfine\n", "in.txt", output_format=Format.TEXT, mask=True) == "***** *****\nfine\n"
    )


def test_masking_leaves_the_rest_of_a_json_object_as_it_was(scored):
    line = r'{ "n":1.10, "re": {"text": "idiot"} ,"t\u0065xt" : "\ud83d \"%s\"\n", "a": ["}", NaN] '
    assert scored(line % "idiot" + "}", "in.jsonl", mask=True).startswith((line % "*****").rstrip())


@pytest.mark.parametrize(
    "type",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
)
def test_masking_keeps_a_parquet_columns_type_and_nulls(spotter, type):
    file, out = io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"text": pa.array(["🙂 an idiot", None, "fine"]).cast(type)}), file)
    file.seek(0)
    score_file(spotter, file, out, ScoreOptions(output_format=Format.PARQUET, mask=True, explain=True))
    table = pq.read_table(out)
    assert table["text"].type == pq.read_schema(file).field("text").type
    assert table["text"].cast(pa.string()).to_pylist() == ["🙂 an *****", None, "fine"]
    assert table["spans"].to_pylist() == [[SPAN], [], []]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,Spans\nhi,1\n", {"explain": True}, "already has a column called 'Spans'"),
        (CSV, {"explain": True, "output_format": Format.TEXT}, "no room for spans"),
        (CSV, {"mask": True, "kaggle": True}, "--mask"),
    ],
)
def test_an_explanation_with_nowhere_to_go_is_refused(scored, content, options, message):
    with pytest.raises(InputError, match=message):
        scored(content, **options)
