"""Perspective's names for our labels."""

CORE = {
    "TOXICITY": "toxic",
    "SEVERE_TOXICITY": "severe_toxic",
    "PROFANITY": "obscene",
    "THREAT": "threat",
    "INSULT": "insult",
    "IDENTITY_ATTACK": "identity_hate",
}
_LABELS = (
    CORE
    | {f"{name}_EXPERIMENTAL": label for name, label in CORE.items()}
    | {"TOXICITY_FAST": "toxic", "IDENTITY_HATE": "identity_hate"}
)


def label_of(attribute: str) -> str | None:
    """Return the label that answers for an attribute, which may carry a version, as in TOXICITY@6."""
    name, at, version = attribute.partition("@")
    return _LABELS.get(name) if not at or (version.isdigit() and len(version) <= 4) else None
