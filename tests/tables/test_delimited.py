import csv
import gzip
import io
import json

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from comity import InputError
from comity.tables import source
from comity.tables.errors import RowError
from comity.tables.formats import Format
from comity.text.batch import MAX_TEXT_BYTES

ROWS = [["007", 'He said "hi", then;\nleft'], ["NA", "an idiot"], ["1.50", ""]]
EXPECTED = [
    [*ROWS[0], "0.000000", "false"],
    [*ROWS[1], "0.750000", "true"],
    [*ROWS[2], "0.000000", "false"],
]


def saved(rows=ROWS, header=("id", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        saved(),
        "\ufeff" + saved(),
        saved().rstrip(),
        saved(lineterminator="\r\n"),
        saved(lineterminator="\r", quoting=csv.QUOTE_ALL),
        saved(delimiter=";"),
        saved(delimiter="\t"),
        saved(delimiter="|"),
        saved(header=("ID", " Comment Text ")),
        saved([[], ROWS[0], ["", ""], [" "], *ROWS[1:], [], []]),
        saved([[*row, ""] for row in ROWS]),
        "Comments\n" + saved(),
        "Comments, March\n\n" + saved(),
        "Exported comments;\n;\n" + saved(delimiter=";"),
        "sep=;\n" + saved(delimiter=";"),
        'id, text\n007, "He said ""hi"", then;\nleft"\nNA, an idiot\n1.50,\n',
        gzip.compress(saved().encode(), mtime=0),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(scored_rows, content):
    assert scored_rows(content)[1:] == EXPECTED


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(*[st.text(" ,;\t|\"'\r\n\0=é\u2028a")] * 2), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([3, 7, 1 << 16]),
)
def test_every_value_comes_out_as_it_went_in(scored_rows, monkeypatch, pairs, separator, block):
    monkeypatch.setattr(source, "_BLOCK_BYTES", block)
    rows = [[str(number), *pair] for number, pair in enumerate(pairs)]
    content = saved(rows, ("id", "author", "text"), delimiter=separator, lineterminator="\r\n")
    assert [row[:3] for row in scored_rows(content, exact=True)[1:]] == rows


def test_a_single_column_is_never_split(scored, spotter):
    scored('text\nwell, fine; ok\n\n""\nhe said,"hi"\n"two\nlines"\n')
    assert spotter.seen == ["well, fine; ok", "", 'he said,"hi"', "two\nlines"]


def test_a_comment_that_is_a_column_name_is_not_a_header(scored):
    with pytest.raises(InputError, match=r"'id', 'words'.*--text-column"):
        scored("id,words\n1,text\n2,more\n")


@pytest.mark.parametrize(
    ("header", "message"),
    [("body,text", "more than one column.*'body', 'text'"), ("text,text", "2 columns called 'text'")],
)
def test_an_ambiguous_text_column_is_reported(scored, header, message):
    with pytest.raises(InputError, match=message):
        scored(f"{header}\na,b\n")


def test_the_text_column_can_be_named(scored, spotter):
    scored("text,My Words\na,b\n", text_column="my_words")
    assert spotter.seen == ["b"]
    with pytest.raises(InputError, match=r"no column 'other'.*'text', 'My Words'"):
        scored("text,My Words\na,b\n", text_column="other")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,a,b", "has 2 columns but this row has 3"),
        ("you idiot", "has 2 columns but this row has 1"),
        ('2,"open', "never closed"),
        ('2,"shut" late', "text after it"),
    ],
)
def test_a_broken_row_is_reported_with_its_line(scored, row, message):
    with pytest.raises(InputError, match=f"in.csv, line 6: .*{message}"):
        scored(f'Title\nid,text\n1,"two\nlines"\n\n{row}\n3,fine\n4,fine\n')


def test_quotes_can_be_ordinary_characters(scored, spotter):
    content = 'id\ttext\n1\t"Nice" one\n2\t"unclosed\n'
    with pytest.raises(InputError, match="--no-quotes"):
        scored(content, "in.tsv")
    scored(content, "in.tsv", quotes=False)
    assert spotter.seen == ['"Nice" one', '"unclosed']


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 20_002), ("utf-16", 1)])
def test_another_encoding_is_named_and_can_be_chosen(scored, spotter, encoding, line):
    content = ("text\n" + "plain\n" * 20_000 + "café\n").encode(encoding)
    with pytest.raises(InputError, match=f"line {line}: this is not UTF-8.*--encoding"):
        scored(content)
    scored(content, encoding=encoding)
    assert spotter.seen[-1] == "café"


@pytest.mark.parametrize("encoding", ["klingon", "zlib", ""])
def test_an_unknown_encoding_is_reported(scored, encoding):
    with pytest.raises(InputError, match="not a text encoding"):
        scored("text\na\n", encoding=encoding)


def test_a_comment_at_the_limit_is_scored_and_one_over_is_refused(scored, spotter):
    scored("text\n" + "é" * (MAX_TEXT_BYTES // 2))
    assert len(spotter.seen[0]) == MAX_TEXT_BYTES // 2
    with pytest.raises(InputError, match="line 3: the comment is over the limit"):
        scored("text\nok\na" + "é" * (MAX_TEXT_BYTES // 2))


def test_an_endless_line_is_refused(scored):
    with pytest.raises(InputError, match="line 2: the line is over the limit"):
        scored("text\n" + "a" * (source.MAX_LINE_CHARACTERS + 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04rest", "workbook"),
        (gzip.compress(saved().encode(), mtime=0)[:-12], "cut short"),
        (b"text" + b",a" * 20_000, "limit of 16,384 columns"),
        (b"text" + b"," * 15_000_000, "limit of 16,384 columns"),
        (b"," * 15_000_000 + b"\ntext\na\n", "limit of 16,384 columns"),
        (b"Title\n" + b"id;text" + b";a" * 7_000_000, "limit of 16,384 columns"),
    ],
    ids=["empty", "workbook", "cut gzip", "wide", "15 million commas", "only commas", "under a title"],
)
def test_an_unusable_file_is_named(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content)


def test_a_header_alone_gives_a_header(scored):
    assert scored("id,text\n") == "id,text,toxic,flagged\n"


def test_every_line_of_plain_text_is_a_comment(scored, spotter):
    scored('\ufefftext\r\n\r\n"a, b\x0cc\nlast', None, format=Format.TEXT)
    assert spotter.seen == ["text", "", '"a, b\x0cc', "last"]


@pytest.mark.parametrize(("separator", "name"), [("\t", "in.tsv"), (",", "in.csv"), (";", "in.csv")])
def test_two_stray_quotes_do_not_join_rows(scored, spotter, separator, name):
    texts = ['"Well', "you idiot", 'he is 6"', "fine"]
    content = f"id{separator}text\n" + "".join(f"{n}{separator}{text}\n" for n, text in enumerate(texts))
    with pytest.raises(RowError, match=r"line 2: .* ends on line 4.*--no-quotes") as caught:
        scored(content, name)
    assert caught.value.option == "quotes"
    scored(content, name, quotes=False)
    assert spotter.seen == texts
    assert len(scored(content, name, quotes=True, output_format=Format.JSONL).splitlines()) == 2


@pytest.mark.parametrize("content", ['id,text\n1,"It cost\n5,000"\n', 'id\ttext\n1\t"code:\n\tindented"\n'])
def test_a_comment_of_several_lines_with_separators_is_one_row(scored, spotter, content):
    scored(content)
    assert len(spotter.seen) == 1


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,text,votes\n1,a,5\n2,idiot\n", [["1", "a", "5"], ["2", "idiot", ""]]),
        ("id,text,x,y\n1,a\n", [["1", "a", "", ""]]),
        ("id,text\n1,a\n2\n", [["1", "a"], ["2", ""]]),
    ],
)
def test_a_row_that_lacks_its_last_cells_is_read_with_a_warning(score_bytes, content, rows):
    result = score_bytes(content)
    assert [line.split(",")[:-2] for line in result.data.decode().splitlines()[1:]] == rows
    assert f"first on line {len(rows) + 1}" in result.summary.notices[0].message


@pytest.mark.parametrize(
    "content",
    ["id,text,votes\n1,hello\nyou idiot,5\n", "user,text\nbob,hello\nyou idiot\n", "id,a,text\n1,b,c\n2\n"],
)
def test_the_rest_of_a_broken_comment_is_not_taken_for_a_short_row(scored, content):
    with pytest.raises(RowError, match="line 3: the table has"):
        scored(content)


def test_columns_with_no_name_are_numbered_where_names_must_differ(score_bytes):
    content, row = "id,text,,\n1,a,,x\n", {"id": "1", "text": "a", "column3": "", "column4": "x"}
    assert row.items() <= json.loads(score_bytes(content, output_format=Format.JSONL).data).items()
    table = pq.read_table(io.BytesIO(score_bytes(content, output_format=Format.PARQUET).data))
    assert row.items() <= table.to_pylist()[0].items()


@pytest.mark.parametrize("format", [Format.CSV, Format.JSONL])
def test_a_wide_table_keeps_each_cell_in_its_place(scored, format):
    names = ["text", *(f"c{column}" for column in range(5000))]
    rows = [[f"{row},{column}" for column in range(len(names))] for row in range(100)]
    out = scored(saved(rows, names), output_format=format).splitlines()
    read = list(csv.reader(out[1:])) if format is Format.CSV else [list(json.loads(o).values()) for o in out]
    assert [row[:-2] for row in read] == rows


@pytest.mark.parametrize(
    ("top", "separator", "end", "encoding"),
    [("", ";", "\r\n", "utf-8-sig"), ("sep=;\n", ";", "\n", "cp1252"), ("", "\t", "\r\n", "utf-16")],
)
def test_the_dialect_can_be_kept(score_bytes, top, separator, end, encoding):
    def spelled(*rows):
        return (top + "".join(separator.join(row) + end for row in rows)).encode(encoding)

    content = spelled(["id", "text"], ["1", "café idiot"])
    expected = spelled(["id", "text", "toxic", "flagged"], ["1", "café idiot", "0.750000", "true"])
    assert score_bytes(content, keep_dialect=True, encoding=encoding.removesuffix("-sig")).data == expected


def test_bad_rows_are_set_aside_and_cost_no_other_row(score_bytes, spotter):
    lines = [b"id,text", b"1,a", b"2,b,c", b'3,"open', b"4,d", b'5,"two\ncaf\xe9"', b"6," + b"x" * 2_000_001]
    lines += [b'7,"' + b"x" * 16_000_001, b'8,"e\nf"', b'9,"never closed', b"10,g"]
    result = score_bytes(b"\n".join(lines), skip_bad_rows=True)
    assert spotter.seen == ["a", "d", "e\nf", "g"]
    reasons = {row["line"]: row["reason"] for row in result.rejects}
    expected = {
        3: "has 3",
        4: "not closed",
        6: "not UTF-8",
        8: "2,000,000 bytes",
        9: "16,000,000",
        12: "never",
    }
    assert reasons.keys() == expected.keys()
    assert all(words in reasons[line] for line, words in expected.items())
    assert {"file": "in.csv", "line": 3, "reason": reasons[3], "content": "2,b,c\n"} in result.rejects
    assert result.summary.set_aside == 6


def test_lines_that_each_open_a_quote_are_not_read_over_and_over(score_bytes):
    result = score_bytes("id,text\n1,a\n" + 'a","b\n' * 20_000, skip_bad_rows=True)
    assert "".join(row["content"] for row in result.rejects) == 'a","b\n' * 20_000


def test_a_header_that_cannot_be_read_is_not_set_aside(scored):
    with pytest.raises(InputError, match="line 1: this is not UTF-8"):
        scored("text\na\nb\n".encode("utf-16"), skip_bad_rows=True)


@pytest.mark.parametrize(
    ("content", "format"),
    [("ID\tWords\r\n1\tan idiot\r\n", "tsv"), ("id,text\n1,a\n", "csv"), ('{"text": "a"}\n', "jsonl")],
)
def test_text_that_looks_like_a_table_gets_a_warning(score_bytes, content, format):
    [notice] = score_bytes(content, "in.txt").summary.notices
    assert f"--input-format {format}" in notice.message
    assert (notice.option, notice.choices) == ("format", [format])
    assert score_bytes(content, "in.txt", format=Format.TEXT).summary.notices == []


def test_text_with_commas_gets_no_warning(score_bytes):
    assert score_bytes("Well, fine\nNo, you\nA\ttab\n", "in.txt").summary.notices == []
