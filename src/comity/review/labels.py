"""Which labels a decision stands for."""

from collections.abc import Collection, Mapping

from comity.errors import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.review.items import Item


def implied(item: Item, choice: str, corrections: Mapping[str, bool] | None = None) -> list[str]:
    """Return what keeping or removing means, with the labels that the moderator ticked or unticked.

    Keeping means that none applies. Removing means that the model's do, and `toxic` too, unless the only
    reasons are labels such as `sexual`, which can apply to a comment that is not toxic.
    """
    corrections = corrections or {}
    checked(corrections, item)
    if item.queue == "support":
        usual = {"self_harm"} if choice == "keep" else set(item.labels)
    else:
        usual = set() if choice == "keep" else set(item.labels)
    labels = {label for label in item.scores if corrections.get(label, label in usual)}
    if choice == "remove" and item.queue == "moderation":
        unexplained = not (labels or corrections)
        if "toxic" in item.scores and "toxic" not in corrections:
            labels |= {"toxic"} if unexplained or labels.intersection(JIGSAW_LABELS) else set()
        elif unexplained:
            labels = {max(item.scores, key=item.scores.__getitem__)}
    return checked(labels, item)


def general(item: Item) -> str:
    """Return the label that keeping or removing a comment is a judgement of."""
    return "toxic" if "toxic" in item.scores else next(iter(item.scores))


def checked(labels: Collection[str], item: Item) -> list[str]:
    """Return each label once, in the model's order."""
    for label in labels:
        if label not in item.scores:
            raise InputError(f"There is no label {label[:60]!r}. The labels are {', '.join(item.scores)}.")
    return [label for label in item.scores if label in labels]
