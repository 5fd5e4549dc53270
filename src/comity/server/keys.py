"""Named keys, and what each role may do."""

import re
from enum import IntEnum
from typing import NamedTuple

from comity.errors import InputError


class Role(IntEnum):
    """Each may do all that those before it may."""

    CALLER = 1
    """Scores comments, sends them for review, and reads the feed of decisions."""
    MODERATOR = 2
    """Reads the queue and the overview, and decides."""
    ADMIN = 3
    """Learns, switches models, erases texts, and undoes anyone's decision."""

    def __str__(self) -> str:
        return self.name.lower()


class Caller(NamedTuple):
    name: str
    role: Role


ANYONE = Caller("anonymous", Role.ADMIN)
"""The caller of a server that has no keys."""

_ROLES = {str(role): role for role in Role}


def read_named_key(entry: str) -> tuple[str, Caller]:
    """Split NAME:ROLE:KEY. The error does not quote it, since any part of a wrong one could be the key."""
    match = re.fullmatch(r"([\w.@-]{1,64}):(\w+):(.+)", entry)
    if match is None or match[2].lower() not in _ROLES:
        raise InputError(
            "A named key is NAME:ROLE:KEY, such as ana:moderator:4f9c1e77. "
            "The role is caller, moderator or admin, and the name has only letters, digits and .@-_"
        )
    return match[3], Caller(match[1], _ROLES[match[2].lower()])
