import gzip
import io
import os

import pytest

from comity import InputError
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.model.labels import JIGSAW_LABELS
from comity.tables.formats import Format
from comity.tables.labelled import read_texts
from comity.tables.table import CHUNK_ROWS

CSV = 'id,text\n007,"an\nidiot"\n008,fine\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "in.csv").write_text(CSV)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("packed", ["", ".gz"])
@pytest.mark.parametrize("extension", ["csv", "TSV", "jsonl", "ndjson", "parquet"])
def test_the_extension_chooses_the_format(spotter, file, extension, packed):
    out = file.with_name(f"out.{extension}{packed}")
    score_file(spotter, file, out)
    data = gzip.decompress(out.read_bytes()) if packed else out.read_bytes()
    assert data.startswith(
        {"csv": b"id,", "TSV": b"id\t", "parquet": b"PAR1"}.get(extension, b'{"id": "007"')
    )
    assert read_texts(out) == ["an\nidiot", "fine"]
    assert read_texts(out, text_column="id") == ["007", "008"]


def test_rows_keep_their_order_and_are_counted(spotter):
    texts = [f"{number} idiot" if number % 3 == 0 else str(number) for number in range(3 * CHUNK_ROWS)]
    out, shares = io.BytesIO(), []
    file = io.BytesIO("\n".join(["Title", "", "id,text", *(f"1,{text}" for text in texts)]).encode())
    summary = score_file(
        spotter, file, out, ScoreOptions(only="clean"), progress=lambda done: shares.append(done.share_read)
    )
    kept = [f"1,{text},0.000000,false" for text in texts if "idiot" not in text]
    assert out.getvalue().decode().splitlines()[1:] == kept
    assert (summary.rows, summary.flagged, summary.written) == (len(texts), CHUNK_ROWS, len(kept))
    assert (summary.by_label, summary.title_lines) == ({"toxic": CHUNK_ROWS}, 2)
    assert shares[0] < shares[-1] == 1


def test_plain_text_holds_a_filtered_corpus(scored):
    assert scored(CSV, output_format=Format.TEXT, only="flagged") == "an idiot\n"
    with pytest.raises(InputError, match="no room for scores"):
        scored(CSV, output_format=Format.TEXT)


def test_a_clash_is_reported_with_a_prefix_that_works(scored):
    content = "text,Toxic,score_toxic\na,1,2\n"
    with pytest.raises(InputError, match=r"a column called 'Toxic'.*--prefix new_score_$"):
        scored(content)
    assert scored(content, prefix="new_score_").splitlines() == [
        "text,Toxic,score_toxic,new_score_toxic,new_score_flagged",
        "a,1,2,0.000000,false",
    ]


@pytest.mark.parametrize("format", [Format.JSONL, Format.PARQUET])
def test_columns_of_one_name_are_not_merged(scored, format):
    assert scored("a,a,text\n1,2,x\n").splitlines()[1].startswith("1,2,x,")
    with pytest.raises(InputError, match="2 columns are called 'a'"):
        scored("a,a,text\n1,2,x\n", output_format=format)


@pytest.mark.parametrize("value", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r\n=1"])
def test_no_cell_is_a_formula_unless_output_is_exact(scored_rows, spotter, value):
    content = f'text,"{value}"\n"{value}","{value}"\n'
    header, row = scored_rows(content)
    assert [header[1], *row[:2]] == ["'" + value] * 3
    header, row = scored_rows(content, exact=True)
    assert [header[1], *row[:2]] == [value] * 3
    assert spotter.seen == [value] * 2


@pytest.mark.parametrize("value", ["-1", "+0.5", "-1e-3", "-1,5", "-.5"])
def test_numbers_stay_numbers_except_as_comments(scored_rows, value):
    assert scored_rows(f'votes,text\n"{value}","{value}"\n')[1][:2] == [value, "'" + value]


def test_json_is_never_altered_for_spreadsheets(scored):
    assert scored("text\n=1\n", output_format=Format.JSONL).startswith('{"text": "=1"')


def test_a_kaggle_submission_has_ids_and_six_scores_in_kaggles_order(make_spotter):
    out = io.BytesIO()
    file = io.BytesIO(b"comment_text,ID,toxic\nidiot,0001e5,1\n")
    score_file(make_spotter(JIGSAW_LABELS[::-1]), file, out, ScoreOptions(kaggle=True))
    assert out.getvalue().decode().splitlines() == [
        "id,toxic,severe_toxic,obscene,threat,insult,identity_hate",
        "0001e5,0.125000,0.150000,0.187500,0.250000,0.375000,0.750000",
    ]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (JIGSAW_LABELS, {}, "no column 'id'"),
        (JIGSAW_LABELS[:5], {}, "needs 'identity_hate'"),
        (JIGSAW_LABELS, {"only": "clean"}, "every row"),
        (JIGSAW_LABELS, {"output_format": Format.PARQUET}, "is a CSV file"),
    ],
)
def test_an_invalid_submission_is_not_written(make_spotter, labels, options, message):
    with pytest.raises(InputError, match=message):
        score_file(
            make_spotter(labels), io.BytesIO(b"text\na\n"), io.BytesIO(), ScoreOptions(kaggle=True, **options)
        )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl.gz"])
def test_a_late_fault_leaves_the_earlier_output_and_nothing_else(spotter, file, name):
    file.write_text("id,text\n" + "1,fine\n" * 3 * CHUNK_ROWS + "1,2,3\n")
    out = file.with_name(name)
    out.write_text("earlier")
    with pytest.raises(InputError, match=f"line {3 * CHUNK_ROWS + 2}:"):
        score_file(spotter, file, out)
    assert out.read_text() == "earlier"
    assert set(file.parent.iterdir()) == {file, out}


def test_an_early_fault_writes_nothing_to_a_stream(spotter):
    out = io.BytesIO()
    with pytest.raises(InputError):
        score_file(spotter, io.BytesIO(b"id,text\n1,a\n1,2,3\n"), out)
    assert out.getvalue() == b""


def test_the_input_is_never_the_output(spotter, file):
    link = file.with_name("link.csv")
    os.link(file, link)
    with file.open("ab") as appended:
        for out in (file, link, appended):
            with pytest.raises(InputError, match="would overwrite"):
                score_file(spotter, file, out)
    assert file.read_text() == CSV


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_replaced_output_keeps_its_permissions_and_links(spotter, file):
    out, link = file.with_name("out.csv"), file.with_name("link.csv")
    out.touch(0o600)
    link.symlink_to(out)
    score_file(spotter, file, link)
    assert link.is_symlink()
    assert out.stat().st_mode & 0o777 == 0o600
    assert read_texts(out) == ["an\nidiot", "fine"]


def test_an_output_that_cannot_be_written_is_reported_before_scoring(spotter, file):
    with pytest.raises(InputError, match=r"out\.docx names no format"):
        score_file(spotter, file, file.with_name("out.docx"))
    with pytest.raises(FileNotFoundError, match=r"missing.out\.csv"):
        score_file(spotter, file, file.parent / "missing" / "out.csv")
    assert spotter.seen == []
