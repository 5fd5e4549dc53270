import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from comity import InputError
from comity.tables import source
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
    monkeypatch.setattr(source, "_BUFFER_BYTES", block)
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
        ("2", "has 2 columns but this row has 1"),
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
    ],
    ids=["empty", "workbook", "cut gzip", "wide"],
)
def test_an_unusable_file_is_named(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content)


def test_a_header_alone_gives_a_header(scored):
    assert scored("id,text\n") == "id,text,toxic,flagged\n"


def test_every_line_of_plain_text_is_a_comment(scored, spotter):
    scored('\ufefftext\r\n\r\n"a, b\x0cc\nlast', None, format=Format.TEXT)
    assert spotter.seen == ["text", "", '"a, b\x0cc', "last"]
