import numpy as np
import pytest

from comity.text.windows import pool_each, window_of, windows


@pytest.mark.parametrize(
    ("length", "size"),
    [*((length, 128) for length in (1, 127, 128, 129, 240, 241, 3072)), (3073, 64), (5000, 64)],
)
def test_windows_cover_a_text_and_overlap(length, size):
    begins, lengths, _ = windows(np.array([0, length]), window_of(128))
    ends = begins + lengths
    assert (begins[0], ends[-1]) == (0, length)
    assert lengths.max() <= size
    assert (ends[:-1] - begins[1:] == size // 8).all()


def test_more_of_the_same_does_not_raise_a_logit_and_one_high_window_decides():
    logits = np.full((201, 1), -6, np.float32)
    logits[200] = 5
    pooled = pool_each(logits, np.array([0, 1, 101, 201]), window_of(128))[:, 0]
    assert pooled[:2] == pytest.approx([-6, -6])
    assert 3 < pooled[2] < 5
