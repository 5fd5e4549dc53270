import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.scoring import score_file
from comity.tables.formats import Format
from comity.tables.table import CHUNK_ROWS


def test_objects_are_passed_on_as_they_were_written(scored):
    content = '{"n":1.10,"text":"idiot \\ud83d\\u0000", "a":[1e400] }\r\n\n{"text":null}\n{ }'
    assert scored(content, "in.jsonl").splitlines() == [
        '{"n":1.10,"text":"idiot \\ud83d\\u0000", "a":[1e400], "toxic": 0.750000, "flagged": true}',
        '{"text":null, "toxic": 0.000000, "flagged": false}',
        '{"toxic": 0.000000, "flagged": false}',
    ]


def test_json_lines_are_recognised_without_a_name(scored):
    assert json.loads(scored('{"body": "hi"}', None)) == {"body": "hi", "toxic": 0, "flagged": False}


def test_a_key_that_comes_late_gets_a_column(scored_rows):
    content = '{"text": "a"}\n' * CHUNK_ROWS + '{"text": "\\ud83d", "n": 1.10, "tags": {"x": [1.0, true]}}'
    rows = scored_rows(content, "in.jsonl", output_format=Format.CSV)
    assert rows[0][:3] == ["text", "n", "tags"]
    assert rows[1][:3] == ["a", "", ""]
    assert rows[-1][:3] == ["\\ud83d", "1.10", '{"x": [1.0, true]}']


def test_a_key_that_comes_late_can_clash(scored):
    with pytest.raises(InputError, match="already has a column called 'flagged'"):
        scored('{"text": "a"}\n' * CHUNK_ROWS + '{"text": "b", "flagged": 1}', "in.jsonl")


def test_parquet_gets_a_type_only_where_no_value_is_changed(spotter, tmp_path):
    records = [
        {"text": "a", "id": 2**62, "real": 1, "yes": True, "mixed": 1, "huge": 2**70},
        {"text": "b", "id": None, "real": 0.5, "yes": False, "mixed": "007", "huge": 1},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    score_file(spotter, tmp_path / "in.jsonl", tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.schema.types[1:6] == [pa.int64(), pa.float64(), pa.bool_(), pa.string(), pa.string()]
    assert list(table.to_pylist()[0].values())[1:6] == [2**62, 1.0, True, "1", str(2**70)]


@pytest.mark.parametrize("output", [Format.JSONL, Format.CSV])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "Unterminated string"),
        ('{"text": "a"} {"text": "b"}', "not one JSON object"),
        ('"bare"', "not one JSON object"),
        ('[{"text": "a"}]', "JSON array"),
        ('{"text": {"a": 5}}', "is not text"),
        ('{"body": "idiot"}', "'body' where others have 'text'|more than one column"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=["cut", "two", "bare", "array", "object", "other key", "deep"],
)
def test_a_broken_line_is_reported(scored, line, message, output):
    with pytest.raises(InputError, match=f"in.jsonl, line 3: .*{message}"):
        scored('{"text": "a"}\n\n' + line, "in.jsonl", output_format=output)
