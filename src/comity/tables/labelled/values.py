"""How people spell labels, classes, weights and scores."""

import math
import re
import unicodedata

from comity.tables.columns import plain

INVALID = math.inf
LABEL_ADVICE = (
    "A label is 0 or 1, true or false, yes or no, Y or N, toxic or clean, or a fraction; blank or -1 is "
    "unknown. For one column of class names or numbers, give --labels COLUMN --clean-class NAME."
)
WEIGHT_ADVICE = "A weight is a number of 0 or more, such as 1.5."
SCORE_ADVICE = "A score is a number, such as 0.93, or blank where there is none."
GROUP_ADVICE = "This column marks a group, by 0 or 1 or a fraction. A blank is in no group."

_WORDS = (
    dict.fromkeys(["true", "t", "yes", "y", "toxic"], 1.0)
    | dict.fromkeys(["false", "f", "no", "n", "clean", "nontoxic", "nottoxic"], 0.0)
    | dict.fromkeys(["", "na", "n/a", "nan", "null"], math.nan)
)


def label(value: str) -> float:
    if (word := plain(value) or value) in _WORDS:
        return _WORDS[word]
    # Between 0 and 1, a comma can only be a decimal comma.
    found = number(value.replace(",", ".") if re.fullmatch(r"0,\d+|-?1,00?", value) else value)
    return math.nan if found == -1 else found if 0 <= found <= 1 else INVALID


def class_key(value: str) -> str:
    """The form in which classes are compared: `Not OK` is `not_ok`, and `2.0` is `2`."""
    value = unicodedata.normalize("NFKC", value).removesuffix(".")
    found = number(re.sub(r",0{1,2}$", "", value))
    return f"{found:.15g}" if math.isfinite(found) else plain(value)


def weight(value: str) -> float:
    found = _decimal(value)
    return found if found >= 0 else INVALID


def score(value: str) -> float:
    """Another detector's score, on any scale, or its verdict as a label."""
    found = _decimal(value[:-1].strip()) / 100 if value.endswith("%") else _decimal(value)
    return found if math.isfinite(found) else label(value)


def _decimal(value: str) -> float:
    # 1,5 has a decimal comma, but 1,500 may not.
    comma = re.fullmatch(r"-?(0,\d+|\d+,(\d\d?|\d{4,})|\d,\d+[eE][-+]?\d+)", value)
    return number(value.replace(",", ".") if comma else value)


def number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return INVALID
