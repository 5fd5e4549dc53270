import datetime
import io
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from comity import InputError
from comity.tables.errors import OptionError
from comity.tables.formats import Format


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def with_part(content, name, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return out.getvalue()


def cells(data):
    return [
        [(cell.value, cell.data_type) for cell in row]
        for row in openpyxl.load_workbook(io.BytesIO(data)).active
    ]


ONE = workbook(Sheet=[["text"], ["an idiot"]])


@pytest.mark.parametrize("name", ["in.xlsx", "in.csv", None])
def test_cells_are_read_as_text(scored_rows, name):
    rows = [
        ["Comments"],
        [],
        ["id", "text", "at", "ok"],
        ["007", "an_x000D_\nidiot", datetime.date(2020, 1, 2), True],
    ]
    rows += [[], [1.5, 42], [None, "=you idiot", datetime.datetime(2020, 1, 2, 3, 4)]]
    assert [row[:4] for row in scored_rows(workbook(Sheet=rows), name, exact=True)] == [
        ["id", "text", "at", "ok"],
        ["007", "an\r\nidiot", "2020-01-02", "TRUE"],
        ["1.5", "42", "", ""],
        ["", "=you idiot", "2020-01-02 03:04:00", ""],
    ]


def test_a_formula_gives_its_stored_result(scored, spotter):
    content = workbook(Sheet=[["text"], ['="an "&"idiot"']])
    scored(with_part(content, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"<v />", b"<v>7</v>")))
    assert spotter.seen == ["7"]


def test_the_first_sheet_with_comments_is_read_and_the_others_are_named(score_bytes, spotter):
    content = workbook(Blank=[], About=[["Made on Monday"]], March=[["text"], ["a"]], April=[["text"], ["b"]])
    summary = score_bytes(content).summary
    assert (summary.read[0].sheet, summary.notices[0].option) == ("March", "sheet")
    assert "'April'" in summary.notices[0].message
    score_bytes(content, sheet="april")
    score_bytes(content, sheet="3")
    assert spotter.seen == ["a", "b", "a"]
    with pytest.raises(OptionError, match="no sheet 'May'") as caught:
        score_bytes(content, sheet="May")
    assert caught.value.choices == ("Blank", "About", "March", "April")


def test_an_earlier_sheet_with_no_usual_column_is_named_too(score_bytes):
    content = workbook(Survey=[["Feedback"], ["an idiot"]], Notes=[["Comment"], ["fine"]])
    summary = score_bytes(content).summary
    assert summary.notices[0].message.startswith(
        "Only the sheet 'Notes' of in.csv was read, and not 'Survey'"
    )
    with pytest.raises(OptionError) as caught:
        score_bytes(content, sheet="Survey")
    assert summary.sheets == caught.value.sheets == ["Survey", "Notes"]


def shared_strings(*texts):
    """A workbook as Excel stores it, with its text in a table of its own."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        book.add_worksheet().write_column(0, 0, ["text", *(f"@{number}@" for number in range(len(texts)))])

    def fill(xml):
        return re.sub(rb"@(\d+)@", lambda match: texts[int(match[1])].encode(), xml)

    return with_part(out.getvalue(), "xl/sharedStrings.xml", fill)


def test_escapes_are_read_once(scored, spotter):
    scored(shared_strings("idiot _xD83D__xDD95_ _x00e9_", "a_x005F_x0041_ x005F_", "_xD83D_"))
    assert spotter.seen == ["idiot 🖕 é", "a_x0041_ x005F_", "\ud83d"]


def test_a_strict_workbook_is_read(scored, spotter):
    def strict(xml):
        pattern = rb'(?<=")http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/'
        return re.sub(pattern, rb"http://purl.oclc.org/ooxml/\1/", xml)

    quote = "xmlns='http://purl.oclc.org/ooxml/spreadsheetml/main'"
    content = shared_strings("an idiot", quote)
    for name in zipfile.ZipFile(io.BytesIO(content)).namelist():
        content = with_part(content, name, strict)
    scored(content)
    assert spotter.seen == ["an idiot", quote]


def test_a_sheet_may_have_no_header(scored, spotter):
    scored(workbook(Sheet=[[1, "an idiot"], [2, "comment"]]), header=False)
    assert spotter.seen == ["an idiot", "comment"]


@pytest.mark.parametrize(
    "text", ["=1+1", "007", "http://a.b", "<r><t>x</t></r>", " idiot\x1b\r\n", "_x000D_"]
)
def test_text_is_written_as_text(score_bytes, spotter, text):
    data = score_bytes(f'text\n"{text}"\n', output_format=Format.XLSX).data
    assert [kind for _, kind in cells(data)[1]] == ["s", "n", "b"]
    score_bytes(data, prefix="new_")
    assert spotter.seen == [text, text]


def test_numbers_are_written_as_numbers_unless_excel_would_change_them(score_bytes):
    file = io.BytesIO()
    pq.write_table(pa.table({"text": ["idiot"], "id": [2**62], "votes": [3], "odd": [float("nan")]}), file)
    first, second = (score_bytes(file.getvalue(), output_format=Format.XLSX).data for _ in range(2))
    assert [value for value, _ in cells(first)[1]] == ["idiot", str(2**62), 3, "nan", 0.75, True]
    assert first == second


def test_a_comment_too_long_for_a_cell_is_not_cut_short(score_bytes):
    with pytest.raises(InputError, match=r"Row 2 .* 32,767 characters"):
        score_bytes("text\n" + "🙂" * 16_384, output_format=Format.XLSX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text\na\n", "not an Excel workbook"),
        (ONE[:-30], "cut short"),
        (with_part(ONE, "xl/worksheets/sheet1.xml", lambda xml: xml[:-200]), "damaged"),
        (
            with_part(ONE, "xl/styles.xml", lambda xml: xml + b" " * 16_000_000),
            "styles.xml' is over the limit",
        ),
        (
            with_part(ONE, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'r="2"', b'r="9999999999"')),
            "rows",
        ),
        (
            with_part(ONE, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"</row>", b"<c/>" * 10**6)),
            "elements",
        ),
        (workbook(Sheet=[]), "is empty"),
    ],
    ids=["text", "cut", "broken", "styles", "far row", "long row", "empty"],
)
def test_an_unusable_workbook_is_named(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content, "in.xlsx")
