"""Compressed files, zips, and files that are no table at all."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.scoring import score_file
from comity.tables import compression
from comity.tables.compression import zstd
from comity.tables.formats import Format

LINES = b'{"body": "an idiot"}\n{"body": "fine"}\n'
MODULES = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("suffix", MODULES)
def test_every_codec_is_read_in_several_streams_and_written(spotter, tmp_path, suffix):
    file, out = tmp_path / f"RC_2005-12{suffix}", tmp_path / f"out{suffix}"
    file.write_bytes(MODULES[suffix].compress(LINES) * 2)
    score_file(spotter, file, out)
    rows = map(json.loads, MODULES[suffix].decompress(out.read_bytes()).splitlines())
    assert [row["flagged"] for row in rows] == [True, False] * 2


@pytest.mark.parametrize("suffix", MODULES)
def test_a_stream_that_is_cut_short_is_not_taken_for_whole(scored, suffix):
    with pytest.raises(InputError, match="cut short"):
        scored(MODULES[suffix].compress(LINES)[:-3], None, skip_bad_rows=True)


@pytest.mark.parametrize("suffix", MODULES)
@pytest.mark.parametrize("damaged", [0, 2, 11, -9])
def test_a_damaged_later_stream_is_never_taken_for_the_end(scored, suffix, damaged):
    packed = io.BytesIO()
    with compression.CODECS[suffix].writer(packed) as file:
        file.write(LINES)
    whole, broken = packed.getvalue(), bytearray(packed.getvalue())
    broken[damaged] ^= 0xFF
    with pytest.raises(InputError, match="cannot be unpacked"):
        scored(whole + broken + whole, None, skip_bad_rows=True)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
@pytest.mark.parametrize("zeros", [4, 200_000])
def test_padding_between_streams_is_passed(scored, spotter, suffix, zeros):
    scored((MODULES[suffix].compress(LINES) + bytes(zeros)) * 3, None)
    assert spotter.seen == ["an idiot", "fine"] * 3


def test_the_long_window_of_reddits_dumps_is_read(scored, spotter):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = packer.compress(LINES) + packer.flush()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(content)
    scored(content, "RC_2005-12.zst")
    assert spotter.seen == ["an idiot", "fine"]


@pytest.mark.parametrize("pack", [bz2.compress, zstd.compress, lambda data: zipped({"in.jsonl": data})])
def test_a_bomb_is_refused(scored, monkeypatch, pack):
    monkeypatch.setattr(compression, "FREE_BYTES", 100_000)
    with pytest.raises(InputError, match="more than 500 times"):
        scored(pack(b"\n" * 5_000_000), "in.jsonl", skip_bad_rows=True)


def test_compressed_members_share_their_zips_limit(scored):
    members = {f"{number}.jsonl.zst": zstd.compress(b"\n" * 2_000_000) for number in range(100)}
    with pytest.raises(InputError, match="once unpacked"):
        scored(zipped(members), "in.zip")


def test_a_caller_can_limit_what_any_file_unpacks_to(scored):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"text": ["a" * 1000] * 200}), parquet)
    for content in (gzip.compress(LINES * 5000), zipped({"a.jsonl": LINES * 5000}), parquet.getvalue()):
        with pytest.raises(InputError, match="limit of 100,000 bytes"):
            scored(content, None, max_bytes=100_000)


def test_the_files_of_a_zip_become_one_table(score_bytes):
    day = json.dumps([{"text": "an idiot", "user": "U1"}], indent=4)
    members = {
        "users.json": '[{"id": "U1"}]',
        "a/1.json": day,
        "b/2.csv": "text,ts\nfine,5\n",
        "logo.png": "",
    }
    result = score_bytes(zipped(members | {"__MACOSX/a/._1.json": "\0"}), "slack.zip")
    assert result.data.decode().splitlines() == [
        "text,user,source_file,ts,toxic,flagged",
        "an idiot,U1,a/1.json,,0.750000,true",
        "fine,,b/2.csv,5,0.000000,false",
    ]
    assert result.summary.passed_over == ["slack.zip/logo.png", "slack.zip/users.json"]
    assert [read.format for read in result.summary.read] == [Format.JSON, Format.CSV]


def test_a_zip_of_one_file_is_that_file(scored):
    assert scored(zipped({"train.csv": "id,text\n1,a\n"}), "train.csv.zip") == scored("id,text\n1,a\n")


def tarred():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return out.getvalue()


UNUSABLE = {
    "an image \\(PNG\\)": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "an image \\(JPG\\)": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
    "PDF": b"%PDF-1.4\n1 0 obj\n",
    "old Excel workbook \\(.xls\\)": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    "7z archive": b"7z\xbc\xaf\x27\x1c\0\x04",
    "lz4": b"\x04\x22\x4d\x18\x64\x40\xa7\0",
    "tar archive": tarred(),
    "DOCX": zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<a/>"}),
    "leads outside": zipped({"../a.csv": "text\na\n"}),
    "not compressed with Deflate": zipped({"a.csv": "text\na\n"}, zipfile.ZIP_BZIP2),
    "holds no file of comments": zipped({"a.png": ""}),
    "a.csv is damaged": zipped({"a.csv": "text\na\n"}, zipfile.ZIP_STORED).replace(b"text", b"body"),
    "do not make one table": zipped({"a.csv": "text\na\n", "b.csv": "body\nb\n"}),
}


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
@pytest.mark.parametrize("message", UNUSABLE)
def test_a_file_of_another_kind_is_named_for_what_it_is(scored, message, name):
    with pytest.raises(InputError, match=message):
        scored(UNUSABLE[message], name)


@pytest.mark.parametrize("header", ["BMI", "MZ", "ID3", "BZh9", "PAR1"])
def test_text_that_begins_like_a_signature_is_text(scored, spotter, header):
    scored(f"{header},text\n1,a\n")
    assert spotter.seen == ["a"]
