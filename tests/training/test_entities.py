import pytest
import spacy

from comity.errors import InputError
from comity.training.data.entities import check_recogniser, swap_entities

ENTITIES = {"PERSON": ["Ada", "Bo Li", "Cy", "Di"], "GPE": ["Oslo"], "LOC": ["Asia"]}


@pytest.fixture(scope="module")
def recogniser(tmp_path_factory):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    patterns = [{"label": tag, "pattern": name} for tag, names in ENTITIES.items() for name in names]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    folder = tmp_path_factory.mktemp("recogniser")
    nlp.to_disk(folder)
    return str(folder)


def swap(texts, recogniser, kinds=("person",), copies=1, seed=0):
    return swap_entities(texts, kinds=kinds, recogniser=recogniser, copies=copies, seed=seed)


def test_only_the_chosen_kinds_are_swapped_each_within_its_kind(recogniser):
    texts = ["Ada left Oslo.", "No names.", "🙂 Asia,  says Bo Li \ud800"]
    assert swap(texts, recogniser) == [(0, "Bo Li left Oslo."), (2, "🙂 Asia,  says Ada \ud800")]
    assert swap(texts, recogniser, ["person", "place"]) == [
        (0, "Bo Li left Asia."),
        (2, "🙂 Oslo,  says Ada \ud800"),
    ]


def test_copies_are_distinct_seeded_and_consistent_about_a_repeated_name(recogniser):
    texts = ["Ada is Ada", "Bo Li", "Cy", "Di"]
    copies = swap(texts, recogniser, copies=30)
    assert sorted(text for index, text in copies if index == 0) == ["Bo Li is Bo Li", "Cy is Cy", "Di is Di"]
    assert copies == swap(texts, recogniser, copies=30) != swap(texts, recogniser, copies=30, seed=1)


def test_a_name_with_no_substitute_gives_no_copy(recogniser):
    assert swap(["Ada is here.", "So is Ada."], recogniser) == []


def test_a_long_text_is_kept_whole_though_only_its_opening_is_read(recogniser):
    tail = " and so on" * 150_000 + " Ada"
    assert swap(["Ada" + tail, "Cy"], recogniser) == [(0, "Cy" + tail), (1, "Ada")]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [(["animal"], "person, organisation, place"), ([], "must be among"), (["organisation"], "not recognise")],
)
def test_a_kind_that_cannot_be_found_is_refused(recogniser, kinds, message):
    with pytest.raises(InputError, match=message):
        check_recogniser(recogniser, kinds)


def test_a_missing_model_says_how_to_get_it():
    with pytest.raises(InputError, match="python -m spacy download xx_absent_lg"):
        check_recogniser("xx_absent_lg", ["person"])
