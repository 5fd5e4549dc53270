import pytest

from comity.errors import InputError
from comity.review import queue, retention
from comity.review.queue import Moderator
from comity.review.search import Query, page

ANA = Moderator("ana")
TOXIC = {"toxic": 0.9}


@pytest.fixture
def find(database, send):
    send("1", TOXIC, text="You STUPID idiot, café", author="cy", channel="games")
    send("2", TOXIC, text="An idiot is stupid OR not", author="cy two", channel="games")
    send("2:edit", TOXIC, text="你这个笨蛋", author="di", channel="help")
    send("20", TOXIC, text="तुम बेवकूफ हो", author="cy")
    send("3", text="An allowed idiot", author="cy", channel="games")
    for id, choice in [("2", "keep"), ("1", "remove")]:
        queue.decide(database, id, ANA, choice, None)

    def find(**fields):
        """Read every page, one comment at a time."""
        found, cursor = page(database, Query(**fields), None, 1)
        while cursor is not None:
            more, cursor = page(database, Query(**fields), cursor, 1)
            found += more
        return [item.id for item in found]

    return find


def test_searches(find):
    for fields, ids in [
        ({"words": "idiot stupid"}, ["2", "1"]),
        ({"words": '"stupid idiot"'}, ["1"]),
        ({"words": "idiot", "order": "oldest"}, ["1", "2"]),
        ({"words": "idiot", "status": "kept"}, ["2"]),
        ({"words": "CAFE !"}, ["1"]),
        ({"words": "笨蛋"}, ["2:edit"]),
        ({"words": "蛋笨"}, []),
        ({"words": "बेवकूफ"}, ["20"]),
        ({"author": "cy"}, ["3", "20", "1"]),
        ({"author": "cy", "channel": "games", "status": "decided"}, ["1"]),
        ({"channel": "help", "queue": "support"}, []),
        ({"id": "2"}, ["2:edit", "2"]),
        ({"id": "2", "author": "di"}, ["2:edit"]),
        ({"status": "decided", "order": "newest"}, ["1", "2"]),
        ({"status": "allowed"}, ["3"]),
        ({"queue": "moderation"}, ["2:edit", "20"]),
    ]:
        assert find(**fields) == ids, fields


def test_a_query_is_only_ever_words(find):
    assert find(words="stupid OR") == ["2"]
    for words in ('"', " ", "*", "idi*", "tags: x", "NEAR(a b)", "a\0b", "＂) AND (", "\ud800", "-"):
        assert find(words=words) == [], words
    with pytest.raises(InputError, match="limit of 200"):
        find(words="a " * 101)


def test_what_is_erased_is_not_found(find, database):
    retention.erase_author(database, "cy")
    assert (find(author="cy"), find(words="idiot"), find(channel="games")) == ([], ["2"], ["3", "2", "1"])
