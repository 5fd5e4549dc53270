"""Reading a policy from a TOML file, a dict or a preset's name."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from comity.errors import InputError
from comity.model.labels import Label
from comity.policy.policy import VERSION, Policy, policy_error
from comity.policy.presets import Preset, preset_policy

PolicySource = str | os.PathLike[str] | Mapping[str, Any]

MAX_BYTES = 4_000_000
MAX_SETTINGS = 10_000
MAX_KEY_PARTS = 8

# A closing quote is optional, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MAX_KEY_PARTS}}}")


def read_policy(source: PolicySource, labels: Sequence[Label]) -> Policy:
    """Read a policy for a model with these labels."""
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(
            f"policy must be a preset's name, the path of a TOML file or a dict, not {type(source).__name__}."
        )
    if not isinstance(source, Mapping) and (preset := preset_named(source)):
        return preset_policy(labels, preset)

    from comity.policy.settings import policy_of  # Pydantic is slow to import.

    name = "dict" if isinstance(source, Mapping) else os.fspath(source)
    try:
        document = {"version": VERSION, **source} if isinstance(source, Mapping) else _document(Path(source))
        return policy_of(document, labels, name)
    except InputError as error:
        raise policy_error(name, str(error)) from None


def preset_named(source: str | os.PathLike[str]) -> Preset | None:
    """Return the preset that a user's choice of policy names. A file of that name wins."""
    name = os.fspath(source).lower()
    return Preset(name) if name in list(Preset) and not Path(source).is_file() else None


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES:,} bytes.")
        return _toml(content.decode("utf-8-sig"))
    except OSError as error:
        advice = f"The presets are {', '.join(Preset)}, and `comity policy init` writes a starting file."
        cause = f"{error.strerror}. {advice}"
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8."
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid TOML: {error}."
    raise InputError(cause)


def _toml(content: str) -> dict[str, Any]:
    """The parser's time and memory grow with the square of a key's parts, and it has no limits of its own."""
    structure = _STRING_OR_COMMENT.sub("", content)
    if _LONG_KEY.search(structure):
        raise InputError(f"a key has over {MAX_KEY_PARTS} parts. The longest are like labels.toxic.review.")
    if structure.count("=") + structure.count("]") > MAX_SETTINGS:
        raise InputError(f"it is over the limit of {MAX_SETTINGS:,} settings.")
    return tomllib.loads(content)
