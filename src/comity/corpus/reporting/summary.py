"""What a job has read, scored and written. The summaries of shards add up to that of their corpus."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, NamedTuple, Self

from comity.conversations.messages import role_of
from comity.corpus.judging import Judgement
from comity.corpus.reporting.tallies import Tallies
from comity.corpus.texts import RowTexts
from comity.detector import Detector
from comity.errors import InputError
from comity.tables.columns import listed
from comity.tables.errors import Notice
from comity.tables.formats import Format
from comity.tables.table import Rows, Table
from comity.text.language import unmeasured_language

_TOTALS = ("rows", "flagged", "written", "removed", "set_aside", "empty", "title_lines", "texts", "unread")
_NAMED_SPEAKERS = 10

# Naming a comment's language takes several times as long as `fast` takes to score it. So a large job names
# those of its first rows, and then of a sample. A cascade is slower, and can afford ten times as many.
_IDENTIFIED_ROWS = 2_000
_SAMPLED_SHARE = 0.004
_FEWEST_SAMPLED = 12


class Read(NamedTuple):
    """What was taken for the comments."""

    format: Format
    column: str | None
    sheet: str | None = None
    more_columns: tuple[str, ...] = ()
    holds_messages: bool = False
    """Whether any of the columns does."""

    @classmethod
    def of(cls, table: Table) -> Self:
        fields = table.text_fields
        more, messages = tuple(each.name for each in fields[1:]), any(each.holds_messages for each in fields)
        return cls(table.format, table.text_name, table.sheet, more, messages)

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        read = cls(*stored)
        return read._replace(format=Format(read.format), more_columns=tuple(read.more_columns))

    @property
    def columns(self) -> list[str]:
        return [] if self.column is None else [self.column, *self.more_columns]


@dataclass
class Summary:
    format: Format = Format.CSV
    """The format of the output."""
    read: list[Read] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    rows: int = 0
    flagged: int = 0
    written: int = 0
    removed: int = 0
    """How many rows a filter left out."""
    set_aside: int = 0
    empty: int = 0
    """How many comments were empty."""
    title_lines: int = 0
    """How many lines above a header were passed over."""
    texts: int = 0
    """How many texts the rows had, since a row may have several."""
    unread: int = 0
    """How many rows had a message with a part that is not text."""
    speakers: set[str] = field(default_factory=set)
    """The roles that were asked for and found, and a few others."""
    by_label: Counter[str] = field(default_factory=Counter)
    """How many comments reached each label's threshold."""
    unmeasured: Counter[str] = field(default_factory=Counter)
    """How many comments are in each language that the model was not measured on."""
    estimated: bool = False
    """Whether `unmeasured` comes from a sample."""
    tallies: Tallies | None = None
    share_read: float | None = None
    """From 0 to 1, where the size of the input is known."""
    columns: Sequence[str] = ()
    """What could have been chosen for the comments."""
    sheets: Sequence[str] = ()

    shards: dict[str, Summary] = field(default_factory=dict)
    """Those of a corpus, by name, with little more than their totals."""
    reused: int = 0
    """How many shards an earlier run had finished."""
    passed_over: list[str] = field(default_factory=list)
    """The files in a folder or zip that hold no comments."""
    earlier_outputs: list[str] = field(default_factory=list)
    """The files in a folder that were left out because a job wrote them."""
    failures: list[str] = field(default_factory=list)
    """Why each shard that could not be read was left out."""

    def count(self, detector: Detector, rows: Rows, texts: RowTexts, judgement: Judgement, file: str) -> None:
        verdicts, kept = judgement.verdicts, int(judgement.kept.sum())
        self.rows += len(rows.texts)
        self.flagged += int(verdicts.flagged.sum())
        self.written += kept
        self.removed += len(rows.texts) - kept
        self.empty += (empty := texts.values.count(""))
        self.texts += len(texts.values) - empty
        self.unread += len(texts.unread)
        self.by_label.update(dict(zip(detector.labels, verdicts.labels.sum(axis=0).tolist(), strict=True)))
        self.share_read = rows.share_read
        if self.tallies is not None:
            self.tallies.count(detector.labels, rows, texts, judgement, file)

    def hear(self, speakers: set[str], roles: Sequence[str]) -> None:
        self.speakers |= speakers & set(map(role_of, roles))
        self.speakers |= set(sorted(speakers)[: max(0, _NAMED_SPEAKERS - len(self.speakers))])

    def silent(self, roles: Sequence[str]) -> list[str]:
        """The roles that no message had."""
        return [role for role in roles if role_of(role) not in self.speakers]

    def check_roles(self, roles: Sequence[str]) -> None:
        """With a misspelt role, every row would pass as clean."""
        if self.rows and roles and len(self.silent(roles)) == len(roles):
            raise InputError(
                f"No message has the role {listed(roles)}. "
                f"Those found include {listed(sorted(self.speakers - {''}))}."
            )

    def count_languages(self, detector: Detector, texts: Sequence[str], shards: int) -> None:
        """Count the unmeasured languages of the rows that were counted last. The job has `shards` files."""
        effort = 1 if len(detector.stages) == 1 else 10
        exact = self.tallies is not None or self.rows <= effort * _IDENTIFIED_ROWS / shards
        for group in [texts] if exact else _by_script(texts):
            size = len(group) if exact else max(_FEWEST_SAMPLED, int(effort * _SAMPLED_SHARE * len(group)))
            sample = group if size >= len(group) else random.Random(0).sample(group, size)
            found = Counter(filter(None, (unmeasured_language(text, detector.languages) for text in sample)))
            self.unmeasured.update({code: count * len(group) // len(sample) for code, count in found.items()})
            self.estimated |= bool(found) and len(sample) < len(group)

    def add(self, name: str, shard: Summary) -> None:
        for total in _TOTALS:
            setattr(self, total, getattr(self, total) + getattr(shard, total))
        self.by_label.update(shard.by_label)
        self.unmeasured.update(shard.unmeasured)
        self.estimated |= shard.estimated
        self.read += [read for read in shard.read if read not in self.read]
        self.speakers |= shard.speakers
        self.notices += shard.notices
        if self.tallies is not None and shard.tallies is not None:
            self.tallies.add(shard.tallies)
        totals = {total: getattr(shard, total) for total in _TOTALS}
        self.shards[name] = Summary(shard.format, tallies=shard.tallies and shard.tallies.totals(), **totals)

    def as_json(self) -> dict[str, Any]:
        """The summary of one file, for `from_json`."""
        stored = {
            name: getattr(self, name)
            for name in (*_TOTALS, "by_label", "unmeasured", "estimated", "read", "notices")
        }
        return stored | {
            "format": self.format,
            "speakers": sorted(self.speakers),
            "tallies": self.tallies and self.tallies.as_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            Format(stored["format"]),
            list(map(Read.from_json, stored["read"])),
            [Notice(*notice) for notice in stored["notices"]],
            tallies=None if stored["tallies"] is None else Tallies.from_json(stored["tallies"]),
            **{name: stored[name] for name in (*_TOTALS, "estimated") if name in stored},
            speakers=set(stored.get("speakers", ())),
            by_label=Counter(stored["by_label"]),
            unmeasured=Counter(stored["unmeasured"]),
        )


def _by_script(texts: Sequence[str]) -> list[list[str]]:
    """Part ASCII, mostly ASCII and the rest, so that a sample does not miss a few foreign comments."""
    groups = [[text for text in texts if text.isascii()], [], []]
    for text in filterfalse(str.isascii, texts):
        groups[1 + (len(text.encode("ascii", "ignore")) < 0.9 * len(text))].append(text)
    return groups
