import numpy as np
import pytest

from comity.scorers.threads import pieces
from comity.text.batch import Batch


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
@pytest.mark.parametrize("sizes", [[], [5], [0] * 9000, [900_000, 1, 1], [1, 900_000], [700] * 5000])
def test_pieces_hold_every_comment_once_and_in_order(sizes, threads):
    batch = Batch.of(["a" * size for size in sizes])
    assert np.concatenate([each.ends - each.starts for each in pieces(batch, threads)]).tolist() == sizes


def test_each_thread_gets_as_many_pieces_and_a_small_batch_is_not_cut():
    assert [len(pieces(Batch.of(["a" * 40] * count), 2)) for count in (100, 2500, 3500, 4500)] == [1, 2, 2, 4]
