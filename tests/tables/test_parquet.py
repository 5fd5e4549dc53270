import gzip
import io
import json
import uuid
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.formats import Format
from comity.tables.options import ReadOptions
from comity.tables.reading import open_source, read_table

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
