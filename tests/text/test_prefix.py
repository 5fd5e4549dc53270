import random

from comity.text.batch import Batch
from comity.text.hashing import hash_name
from comity.text.tokenising.words import spellings, split_batch


def test_reading_ahead_gives_the_words_that_reading_by_the_letter_gives():
    chance = random.Random(0)
    # Texts under 8 bytes leave no room to read ahead, until spaces follow them.
    texts = ["".join(chance.choices("aaaAAzZ@[`{1' *", k=chance.randint(1, 7))) for _ in range(5000)]
    (short, ends), (padded, padded_ends) = (
        split_batch(Batch.of([text + " " * spaces for text in texts])) for spaces in (0, 8)
    )
    assert ends.tolist() == padded_ends.tolist()
    assert spellings(short, ends[-1]) == spellings(padded, ends[-1])
    assert padded.hashes.tolist() == [hash_name(word) for word in spellings(padded, ends[-1])]


def test_a_stretch_is_shortened_across_the_end_of_the_prefix():
    words, ends = split_batch(Batch.of([f"{'bcdefgh'[:size]}ooooo café" for size in range(8)]))
    assert spellings(words, ends[-1])[::2] == [f"{'bcdefgh'[:size]}ooo" for size in range(8)]
