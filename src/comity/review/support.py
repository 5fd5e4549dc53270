"""Telling someone who speaks of harming themselves from someone who urges it on another.

The model's `self_harm` applies to both, and its `toxic` and `insult` also apply to what people call
themselves. So the grammar decides: who is to be harmed.
"""

import re

from comity.results import Result

# Abuse of oneself lowers the score for self-harm, so this much is enough where writers describe themselves.
_HINT = 0.1
_AIMED_LABELS = frozenset({"insult", "threat", "identity_hate"})

_HARM = r"(?:kill|hurt|harm|cut|hang|shoot|stab|drown|burn|starv|poison|unaliv|off|end)\w{0,4}"
_ADVERBS = r"(?:(?:just|still|fucking|\w+ly)\ ){0,2}"
_OWN_HARM = re.compile(
    rf"""\b(?:
        {_HARM}\ my\ ?self
        | (?:end|tak|slit|cut|blow)\w{{0,4}}\ my\ (?:own\ )?(?:life|wrists?|throat|veins|brains)
        | (?:gonna|wanna|to|should|might|will)\ kms
        | i\ {_ADVERBS}(?:wanna|want\ to|deserve\ to|should)\ {_ADVERBS}(?:die|be\ dead|end\ it)
        | i\ wish\ i\ (?:was|were)\ dead
    )\b""",
    re.VERBOSE,
)
_SELF_DESCRIPTION = re.compile(r"\bi(?:'?m| am) (?:such|an?|so|just|nothing)\b|\bi hate myself\b")
_WRITER = re.compile(
    r"""\b(?:
        i|im|me|my|myself | ich|mich|mir | yo|soy|quiero|eu|sou|quero | je|moi | io|sono|voglio
        | ik|mezelf | jag|mig | jestem|chcę | jsem|chci | я|меня|хочу | ben|kendimi | aku|saya|gue
        | मैं|mujhe|hoon | أنا|انا|نفسي
    )(?!\w) | [我私僕俺] | 나는|내가""",
    re.VERBOSE,
)
_ANOTHER = re.compile(
    rf"""\b(?:
        (?:your|ur|yo|him|her|them)\ ?sel(?:f|ves) | kys
        | (?:{_HARM}|slit|murder\w*)\ (?:you|u|your|ur|him|his|her|them|their)
        | (?:you|u|he|she|they|and)\ (?:\w+\ )?(?:should|deserves?|needs?\ to|dies?)
        | du|dich | te|tú|tu|toi|você|vc | ti | jij|jezelf | dig | ty|cię | ты|тебя | sen|kendini | kamu|lu
        | तू|तुम|tum | انت|نفسك
    )(?!\w) | 你|お前|너는|니가""",
    re.VERBOSE,
)


def needs_support(text: str, result: Result) -> bool:
    """Whether a flagged comment belongs in the support queue."""
    if not result.flagged:
        return False
    labels, score = result.labels, result.scores.get("self_harm", 0)
    if "self_harm" in labels and "toxic" not in labels:
        return True
    text = " ".join(text.casefold().replace("’", "'").split())
    if _OWN_HARM.search(text):
        return True
    if score < max(_HINT, result.scores.get("threat", 0)) or _ANOTHER.search(text):
        return False
    if "self_harm" not in labels:
        return bool(_SELF_DESCRIPTION.search(text))
    only_swearing = "obscene" in labels and _AIMED_LABELS.isdisjoint(labels)
    return only_swearing or bool(_WRITER.search(text))
