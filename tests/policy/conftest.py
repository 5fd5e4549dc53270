import pytest

from comity import Detector
from comity.model import storage
from comity.policy.policy import Policy


@pytest.fixture(scope="session")
def with_policy():
    """Make a detector with the model's own thresholds, unless `review` gives others."""
    model = storage.read(storage.BUNDLED)

    def make(review=model.thresholds, threads=1, **settings):
        return Detector(model, "fast", threads, Policy(review, **settings))

    return make
