import io
import json

import pytest

from comity import InputError
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.formats import Format

PAGE = "A long page that quotes the word idiot once. " + "It goes on about other things. " * 5
THAI = "วันนี้อากาศดีมาก ฉันจะไปเดินเล่นที่สวนสาธารณะกับเพื่อน"


@pytest.mark.parametrize(
    ("name", "top", "kept", "removed", "encoding"),
    [
        (
            "in.csv",
            "\ufeffTitle\r\nid;text\r\n",
            '"1";"=two\nlines" \r\n'.replace('" ', '"'),
            "2;idiot\r\n",
            "utf-8",
        ),
        ("in.csv", "text,toxic\n", "café,1\n", "idiot,0\n", "cp1252"),
        ("in.jsonl", "\ufeff", ' {"n":1.10 , "text":"\\u00e9"} \r\n', '{"text": "idiot"}\n', "utf-8"),
        ("in.txt", "", "fine \r\n\r\n", "idiot\n", "utf-16"),
    ],
)
def test_kept_rows_can_stay_exactly_as_they_came(score_bytes, name, top, kept, removed, encoding):
    content = (top + removed + kept + removed + kept).encode(encoding)
    result = score_bytes(content, name, only="clean", unchanged=True, encoding=encoding)
    assert result.data == (top + kept + kept).encode(encoding)


def test_one_pass_writes_the_kept_and_the_removed_rows_apart(spotter, tmp_path):
    file, kept, removed = (tmp_path / name for name in ("in.jsonl", "kept.jsonl", "removed.csv"))
    file.write_text('{"text":"idiot"}\n{"text":"fine"}\n')
    options = ScoreOptions(only="clean", unchanged=True, explain=True)
    summary = score_file(spotter, file, kept, options, removed=removed)
    assert kept.read_text() == '{"text":"fine"}\n'
    assert removed.read_text().startswith('text,toxic,flagged,spans\nidiot,0.750000,true,"[{')
    assert (spotter.seen, summary.written, summary.removed) == (["idiot", "fine"], 1, 1)


def test_rows_cannot_stay_unchanged_in_another_format(scored):
    with pytest.raises(InputError, match="--unchanged writes CSV"):
        scored("text\na\n", unchanged=True, output_format=Format.JSONL)


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"flagged_share": True}, [PAGE, "you idiot", "fine"]),
        ({"max_flagged_share": 0.1}, [PAGE, "fine"]),
        ({"max_flagged_share": 0.025}, [PAGE, "fine"]),
        ({"max_flagged_share": 0}, ["fine"]),
        ({"max_flagged_share": 0.1, "only": "flagged"}, ["you idiot"]),
    ],
)
def test_a_page_does_not_go_for_one_word(scored, options, texts):
    out = scored(f"{PAGE}\nyou idiot\nfine\n", "in.txt", output_format=Format.JSONL, **options)
    shares = {PAGE: 0.025, "you idiot": 0.555556, "fine": 0}
    assert [(row["text"], row["flagged_share"]) for row in map(json.loads, out.splitlines())] == [
        (text, shares[text]) for text in texts
    ]


@pytest.mark.parametrize("share", [-0.1, 10, float("nan"), "0.1"])
def test_a_share_is_from_0_to_1(share):
    with pytest.raises(InputError, match="from 0 to 1"):
        ScoreOptions(max_flagged_share=share)


def test_unmeasured_languages_are_counted_and_can_get_a_column(score_bytes):
    content = f"text\n{THAI}\nThank you for the help\n"
    plain, marked = score_bytes(content), score_bytes(content, unmeasured_language=True)
    assert plain.summary.unmeasured == marked.summary.unmeasured == {"th": 1}
    assert [line.split(",")[-1] for line in marked.data.decode().splitlines()] == [
        "unmeasured_language",
        "th",
        "",
    ]


@pytest.mark.parametrize(("english", "thai"), [(6000, 3), (4000, 4000)])
def test_a_model_of_one_stage_counts_languages_in_a_sample(spotter, english, thai):
    spotter.stages = ("screen",)
    file = io.BytesIO(("Thank you for the help\n" * english + f"{THAI}\n" * thai).encode())
    summary = score_file(spotter, file, io.BytesIO(), name="in.txt")
    assert (summary.unmeasured, summary.estimated) == ({"th": thai}, thai > 3)
