import gzip
import io
import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.formats import Format
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.source import open_source

NANOSECOND = "1970-01-01 00:00:00.000000001"
# Each column, with its first value as JSON. Every second value is null.
COLUMNS = {
    "text": (pa.array(["idiot", None]), "idiot"),
    "id": (pa.array([2**63 - 1, None]), 2**63 - 1),
    "nan": (pa.array([float("nan"), None]), None),
    "half": (pa.array([1.5, None]).cast(pa.float16()), 1.5),
    "yes": (pa.array([True, None]), True),
    "price": (pa.array([Decimal("1.50"), None]), 1.5),
    "day": (pa.array([date(2020, 1, 2), None]), "2020-01-02"),
    "time": (pa.array([1, None], pa.timestamp("ns")), NANOSECOND),
    "zoned": (pa.array([0, None], pa.timestamp("ms", "UTC")), "1970-01-01 00:00:00.000Z"),
    "took": (pa.array([5, None], pa.duration("ms")), "5 ms"),
    "bytes": (pa.array([b"a\xff", None]), "a\\xff"),
    "kind": (pa.array(["x", None]).dictionary_encode(), "x"),
    "view": (pa.array(["x", None], pa.string_view()), "x"),
    "uuid": (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), str(uuid.UUID(int=1))),
    "nothing": (pa.nulls(2), None),
    "times": (pa.array([[1], None], pa.list_(pa.timestamp("ns"))), [NANOSECOND]),
    "record": (pa.array([{"a": [0.5, float("inf")]}, None]), {"a": [0.5, None]}),
    "map": (pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())), [["k", 1]]),
}
TABLE = pa.table({name: column for name, (column, _) in COLUMNS.items()}, metadata={"origin": "test"})


def saved(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


@pytest.mark.parametrize(("only", "kept"), [(None, slice(2)), ("flagged", slice(1)), ("clean", slice(1, 2))])
def test_parquet_keeps_its_types_and_metadata(spotter, tmp_path, only, kept):
    score_file(spotter, io.BytesIO(saved(TABLE)), tmp_path / "out.parquet", ScoreOptions(only=only))
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.schema.types == [*TABLE.schema.types, pa.float32(), pa.bool_()]
    assert table.schema.metadata[b"origin"] == b"test"
    assert table["toxic"].to_pylist() == [0.75, 0.0][kept]
    plain = [name for name in COLUMNS if name not in ("nan", "kind")]
    assert table.select(plain) == TABLE.select(plain)[kept]


def test_every_type_is_written_as_json(scored):
    first, second = map(json.loads, scored(saved(TABLE), None, output_format=Format.JSONL).splitlines())
    assert first == {name: value for name, (_, value) in COLUMNS.items()} | {"toxic": 0.75, "flagged": True}
    assert second == dict.fromkeys(COLUMNS) | {"toxic": 0, "flagged": False}


def test_every_type_is_written_as_csv(scored_rows):
    header, first, second = scored_rows(gzip.compress(saved(TABLE)), "in.parquet.gz")
    cells = dict(zip(header, first, strict=True))
    assert (cells["price"], cells["time"], cells["record"]) == ("1.50", NANOSECOND, '{"a": [0.5, null]}')
    assert second == [""] * len(COLUMNS) + ["0.000000", "false"]


@pytest.mark.parametrize("type", [pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())])
def test_any_type_of_text_is_read_across_row_groups(scored, spotter, type):
    texts = [f"comment {number}" for number in range(1000)]
    scored(saved(pa.table({"text": pa.array(texts).cast(type)}), row_group_size=300), None)
    assert spotter.seen == texts


def test_a_long_comment_that_repeats_is_not_unpacked_all_at_once():
    content = saved(pa.table({"text": ["a" * 50_000] * 1000}))
    with open_source(io.BytesIO(content), ReadOptions()) as source:
        assert max(len(rows.texts) for rows in read_table(source)) < 200


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(pa.table({"text": [1]})), "holds int64, not text"),
        (saved(pa.table({"text": ["a"], "at": pa.array([0], pa.timestamp("ms", "Mars"))})), "Write Parquet"),
        (saved(TABLE)[:-20], "damaged"),
        (b"text\nhello\n", "not a Parquet file"),
        (b"", "not a Parquet file"),
    ],
    ids=["numbers", "zone", "cut", "csv", "empty"],
)
def test_an_unusable_file_is_named(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content, "in.parquet")


def rescored(score_bytes, content, **options):
    data = score_bytes(content, "in.parquet", output_format=Format.PARQUET, **options).data
    return pq.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")


def test_a_nested_field_is_read_and_masked(score_bytes):
    docs = [{"n": 1, "part": {"text": "an idiot"}}, None, {"n": 3, "part": None}]
    file = rescored(score_bytes, saved(pa.table({"doc": docs})), text_column="doc.part.text", mask=True)
    docs[0]["part"]["text"] = "an *****"
    assert file.read().to_pydict() == {"doc": docs, "toxic": [0.75, 0, 0], "flagged": [True, False, False]}


def test_a_count_of_comments_is_passed_over(scored, spotter):
    scored(saved(pa.table({"comments": [3], "body": ["an idiot"]})), None)
    assert spotter.seen == ["an idiot"]


def test_the_schema_that_spark_stores_gets_the_new_columns(score_bytes):
    key, text = b"org.apache.spark.sql.parquet.row.metadata", {"name": "text", "metadata": {"comment": "Hi"}}
    metadata = {key: json.dumps({"type": "struct", "fields": [text]}), "parquet.avro.schema": "{}"}
    stored = rescored(score_bytes, saved(pa.table({"text": ["a"]}, metadata=metadata))).metadata.metadata
    first, *added = json.loads(stored[key])["fields"]
    assert (first, [(f["name"], f["type"]) for f in added]) == (
        text,
        [("toxic", "float"), ("flagged", "boolean")],
    )
    assert b"parquet.avro.schema" not in stored


def test_int96_times_are_unchanged(score_bytes, scored_rows):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2020, 1, 2, 3, 4, 5, 6)]
    table = pa.table({"text": ["a"] * 3, "at": times, "all": [[{"at": time}] for time in times]})
    content = saved(table, use_deprecated_int96_timestamps=True, store_schema=False)
    file = rescored(score_bytes, content)
    assert file.schema.column(1).physical_type == "INT96"
    assert file.read(columns=table.column_names).to_pylist() == table.to_pylist()
    assert scored_rows(content, None)[1][1] == "9999-12-31 00:00:00.000000"


def test_int96_times_keep_their_nanoseconds(scored_rows):
    table = pa.table({"text": ["a"], "at": pa.array([1], pa.timestamp("ns"))})
    assert scored_rows(saved(table, use_deprecated_int96_timestamps=True), None)[1][1] == NANOSECOND


@pytest.mark.parametrize("type", [pa.binary(), pa.string()])
def test_bad_rows_are_set_aside(score_bytes, spotter, type):
    content = saved(pa.table({"text": pa.array([b"a", b"caf\xe9", b"x" * 2_000_001, None]).view(type)}))
    with pytest.raises(InputError, match="row 2: the comment is not UTF-8"):
        score_bytes(content, None)
    assert [row["row"] for row in score_bytes(content, None, skip_bad_rows=True).rejects] == [2, 3]
    assert spotter.seen == ["a", ""]
