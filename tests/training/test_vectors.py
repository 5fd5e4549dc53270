import gzip

import numpy as np
import pytest
import spacy
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import ft_ngram_hashes, save_facebook_model

from comity.errors import InputError
from comity.training.data.vectors import load_vectors

WORDS = ["the", "The", "1990", "naïve", "idiot"]
TABLE = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)


@pytest.fixture
def keyed():
    vectors = KeyedVectors(8)
    vectors.add_vectors(WORDS, TABLE)
    return vectors


@pytest.fixture(scope="module")
def fasttext():
    sentences = [["you", "are", "an", "idiot"], ["you", "are", "kind"], ["you"]]
    return FastText(sentences, vector_size=8, min_count=1, min_n=2, max_n=4, bucket=50, workers=1, seed=0)


def written(tmp_path, content):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("glove.txt", {"write_header": False}), ("wiki.vec", {}), ("news.bin", {"binary": True})],
)
def test_reads_what_gensim_wrote(tmp_path, keyed, name, options, suffix):
    path = str(tmp_path / (name + suffix))
    keyed.save_word2vec_format(path, **options)
    vectors = load_vectors(path)
    assert (vectors.name, vectors.words, vectors.subwords) == (name + suffix, WORDS, None)
    assert vectors.table.dtype == np.float32
    np.testing.assert_array_equal(vectors.table, TABLE)


def test_binary_rows_may_end_with_a_newline(tmp_path):
    rows = b"".join(w.encode() + b" " + row.tobytes() + b"\n" for w, row in zip(WORDS, TABLE, strict=True))
    vectors = load_vectors(written(tmp_path, b"5 8\n" + rows))
    assert vectors.words == WORDS
    np.testing.assert_array_equal(vectors.table, TABLE)


@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz"])
def test_fasttext_subwords_give_an_unseen_word_its_vector(tmp_path, fasttext, name):
    save_facebook_model(fasttext, str(tmp_path / "model.bin"))
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress((tmp_path / "model.bin").read_bytes()))
    vectors = load_vectors(str(tmp_path / name))
    assert vectors.words[:2] == ["you", "are"]
    np.testing.assert_allclose(vectors.table, fasttext.wv[vectors.words], atol=1e-6)
    subwords = vectors.subwords
    buckets = ft_ngram_hashes("idiiot", subwords.min_n, subwords.max_n, len(subwords.table))
    np.testing.assert_allclose(subwords.table[buckets].mean(axis=0), fasttext.wv["idiiot"], atol=1e-6)


def test_keys_may_hold_spaces_and_the_first_of_a_repeated_key_wins(tmp_path):
    vectors = load_vectors(written(tmp_path, "a 1 2\n. . . 3 4\nat\xa0x 5 6\na 7 8\n  9 9\nb 0 1\n"))
    assert vectors.words == ["a", ". . .", "at\xa0x", "b"]
    assert vectors.table.tolist() == [[1, 2], [3, 4], [5, 6], [0, 1]]


@pytest.mark.parametrize("content", ["\ufeffa 1 2\r\nb 3 4\r\n\r\n", "\ufeff2 2\r\na 1 2 \nb\t3\t4"])
def test_text_as_editors_save_it(tmp_path, content):
    vectors = load_vectors(written(tmp_path, content))
    assert (vectors.words, vectors.table.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 3\n", "Line 2 .* 2 numbers"),
        ("a 1 2\n1990 3\n", "Line 2 .* 2 numbers"),
        ("a 1 2\nb 3 4 5\n", "Line 2 .* 2 numbers"),
        ("1 3\na 1 2\n", "Line 2 .* 3 numbers, the width of its header"),
        ("3 2\na 1 2\nb 3 4\n", "promises 3 vectors .* has 2"),
        ("1 2\na 1 2\nb 3 4\n", "promises 1 vectors .* has 2"),
        ("a 1 2\nb nan 4\n", "'b' is not finite"),
        ("id,text\n1,hello\n", "Line 1"),
        ("", "no word vectors"),
    ],
)
def test_a_damaged_text_file_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_vectors(written(tmp_path, content))


@pytest.mark.parametrize(
    ("header", "found"), [(b"4 8", "more"), (b"9999999999 8", "fewer"), (b"5 7", "another width")]
)
def test_a_binary_header_must_agree_with_the_rows(tmp_path, keyed, header, found):
    path = tmp_path / "news.bin"
    keyed.save_word2vec_format(str(path), binary=True)
    path.write_bytes(header + path.read_bytes()[3:])
    with pytest.raises(InputError, match=f"the file has {found}"):
        load_vectors(str(path))


def test_a_fasttext_file_that_ends_in_its_word_list_is_refused(tmp_path, fasttext):
    save_facebook_model(fasttext, str(tmp_path / "model.bin"))
    with pytest.raises(InputError, match="cut short"):
        load_vectors(written(tmp_path, (tmp_path / "model.bin").read_bytes()[:94]))


def test_a_pickle_is_refused(tmp_path, keyed):
    keyed.save(str(tmp_path / "vectors.kv"))
    with pytest.raises(InputError, match="save_word2vec_format"):
        load_vectors(str(tmp_path / "vectors.kv"))


def test_reads_a_spacy_folder_with_shared_rows(tmp_path):
    nlp = spacy.blank("en")
    for word, row in zip(WORDS, TABLE, strict=True):
        nlp.vocab.set_vector(word, row)
    nlp.vocab.vectors.add(nlp.vocab.strings.add("idiiot"), row=4)
    nlp.meta.update(name="tiny", version="1.2.0")
    nlp.to_disk(tmp_path)
    vectors = load_vectors(str(tmp_path))
    assert (vectors.name, vectors.words) == ("en_tiny 1.2.0", [*WORDS, "idiiot"])
    np.testing.assert_array_equal(vectors.table, TABLE[[0, 1, 2, 3, 4, 4]])


def test_a_spacy_model_without_vectors_is_refused(tmp_path):
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match="no word vectors"):
        load_vectors(str(tmp_path))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("glove.6B.txt", "no vectors file"),
        ("xx_absent_lg", "python -m spacy download xx_absent_lg"),
        ("numpy", "not a spaCy model"),
    ],
)
def test_a_missing_source_says_what_to_do(source, message):
    with pytest.raises(InputError, match=message):
        load_vectors(source)
