"""A pipe that stays open has each line answered as it comes."""

import gzip
import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables import pipes
from comity.tables.formats import Format
from comity.tables.options import ReadOptions

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs select() on pipes")
CHAT = '{"messages": [{"role": "user", "content": "%s"}]}\n'


@pytest.fixture
def converse(spotter, monkeypatch):
    """Send each piece once the answer to the last has the text paired with it. Return the whole output."""
    monkeypatch.setattr(pipes, "_FIRST_SECONDS", 0.01)

    def converse(steps, **reading):
        (asked, asking), (answered, answering), heard = os.pipe(), os.pipe(), b""

        def score():
            with os.fdopen(asked, "rb") as file, os.fdopen(answering, "wb") as out:
                score_file(spotter, file, out, ScoreOptions(ReadOptions(**reading), skip_bad_rows=True))

        with ThreadPoolExecutor(1) as pool, os.fdopen(answered, "rb", 0) as answers:
            job = pool.submit(score)
            with os.fdopen(asking, "wb", 0) as questions:
                for piece, answer in steps:
                    questions.write(piece if isinstance(piece, bytes) else piece.encode())
                    select.select([answers], [], [], 0.1)  # Long enough to be a pause.
                    while answer.encode() not in heard:
                        assert select.select([answers], [], [], 60)[0], f"{piece!r} was not answered"
                        heard += answers.read(1000) or job.result()
            heard += answers.read()
            job.result()
        return heard.decode()

    return converse


@pytest.mark.parametrize(
    ("steps", "reading"),
    [
        (
            [("one\n", "one"), ("an id", ""), ("iot\r\n\nthr", "an idiot"), ("ee", "")],
            {"format": Format.TEXT},
        ),
        ([('{"text": "one"}\n', "one"), ('{broken\n{"text": "an idiot"}\n\n', "idiot")], {}),
        ([('{"id": 1}\n', ""), ('{"text": "an idiot"}\n', "idiot")], {}),
        ([(CHAT % "one", "one"), (CHAT % "an idiot", "idiot")], {}),
        ([('{"messages": [{"text": "one"}]}\n', "")] * 2 + [(CHAT % "an idiot", "idiot")], {}),
        ([("id,text\n", ""), ("1,one\n\n", "one"), ('2,"an\n', ""), ('idiot"\n', "idiot")], {}),
        ([("1,first one\n", "one"), ("2,an idiot\n", "idiot")], {"header": False}),
        ([('{"messages": [\n', ""), ('{"text": "an idiot"}\n', ""), ("]}\n", "")], {}),
        ([(gzip.compress(b"text\nidiot\n")[:1], ""), (gzip.compress(b"text\nidiot\n")[1:], "")], {}),
    ],
)
def test_a_line_is_answered_before_the_next_comes_and_as_in_a_file(converse, scored, steps, reading):
    whole = b"".join(piece if isinstance(piece, bytes) else piece.encode() for piece, _ in steps)
    assert converse(steps, **reading) == scored(whole, None, skip_bad_rows=True, **reading)
