"""Finding the header and the comments: the right ones, or a question."""

import pytest

from comity.tables.errors import OptionError

RUDE, KIND = "you are an idiot", "thanks for the help"


def table(header, *columns):
    rows = zip(*columns, strict=True)
    return "\n".join([header, *(",".join([str(number), *row]) for number, row in enumerate(rows, 1))]) + "\n"


TEXTS, TITLES, COUNTS = [RUDE, KIND], ["Our new summer menu"] * 2, ["12", "1.2K"]


@pytest.mark.parametrize(
    "content",
    [
        table("ID,Post,Message body", TITLES, TEXTS),
        table("ID,Comments,Message body", COUNTS, TEXTS),
        table("ID,Post,Comments", TEXTS, COUNTS),
        table("ID,Content,Message", ["https://example.com/a"] * 2, TEXTS),
        table("id,title,comments", TITLES, TEXTS),
        table("id,summary,review", TITLES, TEXTS),
        "Comments\n" + table("id,remark", TEXTS),
        "Comments,\n,\n" + table("id,remark", TEXTS),
        "Video,Cats,\nExported,Monday,\n,,\n" + table("id,text,votes", TEXTS, COUNTS),
        f"My export\n\ncomment\n{RUDE}\n{KIND}\n",
        f"# Exported: Monday\n# By: Ann\ntext\n{RUDE}\n{KIND}\n",
        f"sep=,\ntext\n{RUDE}\n{KIND}\n",
        f",text\nabc,{RUDE}\ndef,{KIND}\n",
    ],
)
def test_the_comments_are_found(scored, spotter, content):
    scored(content)
    assert spotter.seen == TEXTS


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (table("ID,Post,Antwort", TITLES, TEXTS), "Antwort"),
        (table("ID,Comments,Details", COUNTS, TEXTS), "Details"),
        (table("ID,Comments,Details", ["", ""], TEXTS), "Details"),
        (table("ID,Content,What they said", ["photo", "video"], TEXTS), "What they said"),
        (table("ID,Tweet,Comment (original)", TITLES, TEXTS), "Comment (original)"),
        ("Comments\n" + table("id,words", TEXTS), "words"),
        ("Comments;\n" + table("id,words", TEXTS).replace(",", ";"), "words"),
    ],
)
def test_a_doubt_is_a_question_with_the_columns_to_choose_from(scored, spotter, content, column):
    with pytest.raises(OptionError, match="--text-column") as caught:
        scored(content)
    assert caught.value.option == "text_column"
    assert column in caught.value.choices
    scored(content, text_column=column)
    assert spotter.seen == TEXTS


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (f"{RUDE}\n{KIND}\nfine\ncomment\nbye\n", [RUDE, KIND, "fine", "comment", "bye"]),
        ("a\n\nb\n\ntext\n\nc\n", ["a", "b", "text", "c"]),
        ("Well, fine\nNo, you\n", ["Well, fine", "No, you"]),
        (f"1,{RUDE}\n2,{KIND}\n3,fine\n4,comment\n", [RUDE, KIND, "fine", "comment"]),
        (f"1,comment\n2,{KIND}\n", ["comment", KIND]),
        (f"bob\t{RUDE}, really\n\nann\t{KIND}, really\n", [f"{RUDE}, really", f"{KIND}, really"]),
    ],
)
def test_a_file_with_no_header_loses_no_row(scored, spotter, content, texts):
    with pytest.raises(OptionError, match="--no-header"):
        scored(content)
    scored(content, header=False)
    assert spotter.seen == texts


def test_columns_with_no_header_are_chosen_by_number(scored_rows):
    content = f"Bob Smith,{RUDE}\nAnn Lee,{KIND}\n"
    with pytest.raises(OptionError, match="--text-column 2"):
        scored_rows(content, header=False)
    header, first, _ = scored_rows(content, header=False, text_column="2")
    assert (header, first) == (
        ["column1", "column2", "toxic", "flagged"],
        ["Bob Smith", RUDE, "0.750000", "true"],
    )


def test_a_title_straight_above_a_single_column_is_a_question(scored, spotter):
    content = f"My export\ncomment\n{RUDE}\n"
    with pytest.raises(OptionError, match="If 'comment', further down, is the header"):
        scored(content)
    scored(content, text_column="comment")
    assert spotter.seen == [RUDE]
