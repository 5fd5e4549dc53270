"""Writing a policy as a commented TOML file, whole or not at all."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from comity.atomic import replacing
from comity.policy.policy import VERSION, Policy, dotted, quoted


def write_policy(
    path: Path, policy: Policy, labels: Iterable[str], note: str = "", optional: Sequence[str] = ()
) -> None:
    """Write out each of `labels`, and say how to switch on the `optional` ones. `note` goes at the top."""
    lines = [f"# {line}".rstrip() for line in re.split(r"[\x00-\x1f\x7f]", note) if note]
    lines += [
        "# A Comity policy. Use it with --policy, or with comity.load(policy=...).",
        f"version = {VERSION}",
        "",
        "# Terms are plain words or phrases, never patterns. They match as whole words, in any",
        "# letter case, and through disguises such as n00b, nooooob and n.o.o.b.",
        "[terms]",
        "# These do not count against a comment. The rest of it is still judged.",
        f"allowed = [{', '.join(map(quoted, policy.allowed))}]",
        "# A comment that holds one of these is blocked, whatever its scores.",
        f"blocked = [{', '.join(map(quoted, policy.blocked))}]",
        "",
        "# Parts of a comment to leave unread. Anyone can then hide abuse in them.",
        "[ignore]",
        f"quotes = {json.dumps(policy.ignore_quotes)}  # Quoted replies",
        f"code = {json.dumps(policy.ignore_code)}  # Code blocks",
        "",
        '# What to do with a comment in a language that the model was not measured on: "allow",',
        '# "review" or "block".',
        "[languages]",
        f'unmeasured = "{policy.unmeasured}"',
        "",
        "# Scores are probabilities, from 0 to 1. A comment is held for review when a score reaches",
        "# `review`, and blocked when it reaches `block`. Without `block`, a label never blocks.",
    ]
    for label in labels:
        lines += ["", f"[labels.{dotted(label)}]", *_settings(policy, label)]
    for label in optional:
        lines += ["", "# Optional. To switch it on, take the # off these lines."]
        lines += [f"# [labels.{dotted(label)}]", "# enabled = true"]
    lines += ["", "# A channel can have its own settings, which are laid over those above."]
    lines += ["# [channels.general]", '# terms.blocked = ["gold for sale"]']
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))


def _settings(policy: Policy, label: str) -> list[str]:
    if label not in policy.review:
        return ["enabled = false"]
    review, block = float(policy.review[label]), policy.block.get(label)
    lines = ["enabled = true", f"review = {review}"]
    lines.append(f"# block = {max(0.95, review)}" if block is None else f"block = {float(block)}")
    if label in policy.unless:
        lines.append(f"unless = {quoted(policy.unless[label])}  # Not when such words are the only cause")
    return lines
