"""Entity augmentation: copies of comments with their names swapped for others."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from comity.errors import InputError, needs_extra
from comity.training.data.vectors import find_spacy_model

# The tags of OntoNotes, which spaCy's English models use, and of CoNLL, which most others do.
_TAGS = {"person": {"PERSON", "PER"}, "organisation": {"ORG"}, "place": {"GPE", "LOC"}}
_RECOGNISERS = {"ner", "beam_ner", "entity_ruler"}
_CHARACTERS_READ = 2_000


def check_recogniser(recogniser: str, kinds: Sequence[str]) -> None:
    """Raise an InputError unless this spaCy model finds these kinds of entity. It loads no weights."""
    _pipes(recogniser, kinds)


def swap_entities(
    texts: Sequence[str], *, kinds: Sequence[str], recogniser: str, copies: int, seed: int
) -> list[tuple[int, str]]:
    """Return up to `copies` distinct new versions of each text, each with the index of its source.

    Entities of the given kinds ("person", "organisation", "place") in the first 2,000 characters are swapped
    for others of the same kind found in `texts`. A name that a text repeats gets the same substitute
    throughout. A text with nothing to swap gives no copy.
    """
    found = _find(texts, kinds, recogniser)
    names: dict[str, dict[str, int]] = defaultdict(dict)  # Each kind's names, numbered.
    for text, entities in zip(texts, found, strict=True):
        for start, end, kind in entities:
            names[kind].setdefault(text[start:end], len(names[kind]))
    pools = {kind: list(numbered) for kind, numbered in names.items()}
    chance = random.Random(seed)

    def other(kind: str, name: str) -> str:
        pool = pools[kind]
        return pool[(names[kind][name] + chance.randint(1, max(len(pool) - 1, 1))) % len(pool)]

    swapped = []
    for index, (text, entities) in enumerate(zip(texts, found, strict=True)):
        seen = {text}
        for _ in range(copies if entities else 0):
            substitutes = {text[start:end]: other(kind, text[start:end]) for start, end, kind in entities}
            copy = text
            for start, end, _kind in reversed(entities):
                copy = copy[:start] + substitutes[text[start:end]] + copy[end:]
            if copy not in seen:
                seen.add(copy)
                swapped.append((index, copy))
    return swapped


def _find(texts: Sequence[str], kinds: Sequence[str], recogniser: str) -> list[list[tuple[int, int, str]]]:
    """Return the start, end and kind of each text's entities, in order."""
    folder, unused = _pipes(recogniser, kinds)
    import spacy

    kind_of = {tag: kind for kind in kinds for tag in _TAGS[kind]}
    # A lone surrogate, which spaCy cannot hash, becomes one "?" and so leaves the offsets as they are.
    openings = (text[:_CHARACTERS_READ].encode("utf-8", "replace").decode() for text in texts)
    return [
        [
            (entity.start_char, entity.end_char, kind_of[entity.label_])
            for entity in document.ents
            # One that touches the cut may be half a name.
            if entity.label_ in kind_of and entity.end_char < _CHARACTERS_READ
        ]
        for document in spacy.load(folder, exclude=unused).pipe(openings, batch_size=64)
    ]


def _pipes(recogniser: str, kinds: Sequence[str]) -> tuple[Path, list[str]]:
    """Check the request, and return the model's folder and the pipes that finding entities does not need."""
    if not kinds or not set(kinds) <= set(_TAGS):
        raise InputError(f"The kinds of entity must be among {', '.join(_TAGS)}, not {kinds!r}.")
    with needs_extra("train"):
        from spacy import util

    folder, meta = find_spacy_model(recogniser)
    components: dict[str, Any] = util.load_config(folder / "config.cfg")["components"]
    needed = {name for name, settings in components.items() if settings.get("factory") in _RECOGNISERS}
    tags = {tag for name in needed for tag in meta.get("labels", {}).get(name, [])}
    for kind in kinds:
        if not tags & _TAGS[kind]:
            raise InputError(
                f"The spaCy model {recogniser} does not recognise {kind} entities. "
                "Use one that does, such as en_core_web_lg."
            )
    # A recogniser either has its own encoder or listens to a shared one.
    if any("Listener" in str(components[name]) for name in needed):
        needed |= {name for name, settings in components.items() if _is_encoder(settings)}
    return folder, [name for name in components if name not in needed]


def _is_encoder(settings: dict[str, Any]) -> bool:
    return str(settings.get("factory")).endswith(("tok2vec", "transformer"))
