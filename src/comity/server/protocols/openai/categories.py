"""From a model's labels to OpenAI's 13 categories."""

from collections.abc import Mapping, Sequence

from comity.model.labels import Label
from comity.results import Result

CATEGORIES = (
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/intent",
    "self-harm/instructions",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
)
_FALLBACK = "harassment"
"""For what is flagged and has no category of its own: a label of a user's model, or a blocked term."""
_PROFANITY = "obscene"
"""The one label that sets no category, since OpenAI has none for it."""


class Categories:
    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels_by_category: dict[str, list[str]] = {}
        for label in labels:
            for category in label.openai or (() if label.name == _PROFANITY else (_FALLBACK,)):
                self._labels_by_category.setdefault(category, []).append(label.name)
        self._profanity = next((label for label in labels if label.name == _PROFANITY), None)
        reachable = self.scores({label.name: 0.5 for label in labels})
        self.undetected = tuple(category for category, score in reachable.items() if not score)
        """The categories that no label supports. They are always false, with a score of 0."""

    def scores(self, by_label: Mapping[str, float]) -> dict[str, float]:
        """Combine the labels' scores, with `min` for and, `max` for or, and `1 - score` for not."""
        if "toxic" in by_label:
            # Swearing alone is toxic too, but harasses nobody. A rude sexual remark does.
            only_swearing = min(by_label.get(_PROFANITY, 0.0), 1 - by_label.get("sexual", 0.0))
            by_label = {**by_label, "toxic": min(by_label["toxic"], 1 - only_swearing)}
        direct = dict.fromkeys(CATEGORIES, 0.0) | {
            category: max(by_label[label] for label in labels)
            for category, labels in self._labels_by_category.items()
        }
        return direct | {
            "hate/threatening": min(direct["hate"], direct["violence"]),
            "self-harm/instructions": min(direct["self-harm"], direct["harassment"]),
            "self-harm/intent": min(direct["self-harm"], 1 - direct["harassment"]),
        }

    def verdicts(self, result: Result) -> dict[str, bool]:
        """Combine the labels that apply in the same way."""
        applies = {label: float(label in result.labels) for label in result.scores}
        if self._profanity and result.scores[_PROFANITY] >= self._profanity.threshold:
            applies[_PROFANITY] = 1.0  # Even if a policy has turned the label off.
        verdicts = {category: score == 1 for category, score in self.scores(applies).items()}
        by_policy = result.action == "block" or (result.action == "review" and not result.labels)
        if by_policy and not any(verdicts.values()):
            verdicts[_FALLBACK] = True
        return verdicts
