"""Scoring a column of a Spark data frame."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import pyarrow as pa

from comity.conversations.messages import role_of
from comity.corpus.judging import added_schema, judge
from comity.corpus.options import ScoreOptions
from comity.corpus.texts import RowTexts
from comity.detector import Detector, load
from comity.errors import InputError, needs_extra
from comity.tables.columns import listed
from comity.tables.fields import Field, Path, choose_fields
from comity.tables.nested import edited_cells, values_of
from comity.tables.options import ReadOptions
from comity.text.batch import MAX_TEXT_BYTES

with needs_extra("spark"):
    from pyspark import Broadcast, TaskContext
    from pyspark.sql import Column, DataFrame, functions, types
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

__all__ = ["score"]

_PROBLEM, _VERDICTS = "__comity_problem", "__comity_verdicts"
_KEPT, _FAULT, _CHANGED, _MASKED = "kept", "fault", "changed", "masked"
_CHECKED_ROWS = 1_000
_NOT_UTF8 = "The text is not valid UTF-8."
_TEXT_TYPES = types.StringType | types.BinaryType | types.NullType


def score(
    dataframe: DataFrame,
    text_column: str | Sequence[str] | None = None,
    *,
    model: str | os.PathLike[str] = "balanced",
    policy: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    prefix: str = "",
    all_labels: bool = False,
    mask: bool = False,
    flagged_share: bool = False,
    max_flagged_share: float | None = None,
    unmeasured_language: bool = False,
    explain: bool = False,
    role: str | Sequence[str] = (),
) -> DataFrame:
    """Return the frame with a column for each label, `flagged`, `action` and `rule` if there is a policy,
    and `error`. `prefix` goes before each of these names.

    `text_column` names one or more columns of text or of messages. By default they are found by name.
    `model`, `policy` and `all_labels` are those of `comity.load`. The files are read on the driver and sent
    to the executors. The other arguments are the options of `comity score`.
    Null text is clean. Text that is too long or not UTF-8 gets nulls, and the reason in `error`.
    """
    columns = _names(text_column)
    reading = ReadOptions(text_column=next(iter(columns), None), more_columns=columns[1:], roles=_names(role))
    stored = _text_fields(dataframe, reading)
    options = ScoreOptions(
        reading,
        explain=explain,
        prefix=prefix,
        mask=mask,
        flagged_share=flagged_share,
        max_flagged_share=max_flagged_share,
        unmeasured_language=unmeasured_language,
    )
    if reading.roles and not dataframe.isStreaming:
        _check_roles(dataframe, [field for field in stored if field.holds_messages], reading.roles)
    detector = load(model, policy=policy, all_labels=all_labels)
    added = added_schema(detector, options, list(stored), nested=False)
    _check_clash(dataframe.columns, [*added.names, prefix + "error"])

    # Only the text goes to Python, and a bad string not even that far.
    strings = [_column(field).cast("string") for field in stored if not field.holds_messages]
    problem = functions.coalesce(*map(_problem, strings), functions.lit(None).cast("string"))
    sent = functions.struct(*(_sent(field).alias(field.name) for field in stored))
    members = [(f"_{index}", type) for index, type in enumerate(added.types)]
    members += [(_KEPT, pa.bool_()), (_FAULT, pa.string()), (_CHANGED, pa.bool_())]
    for index, (field, type) in enumerate(stored.items() if mask else ()):
        members.append((f"{_MASKED}{index}", to_arrow_type(type) if field.holds_messages else pa.string()))
    schema, shipped = pa.schema(members), dataframe.sparkSession.sparkContext.broadcast(detector)
    fields = [field._replace(path=(field.name,)) for field in stored]

    def verdicts_of(rows: pa.Array) -> pa.Array:
        columns = _verdicts(shipped, pa.RecordBatch.from_struct_array(rows), fields, options, added)
        return pa.StructArray.from_arrays(columns, schema.names)

    # Otherwise Spark would score the text once more for each later filter on the results.
    udf = functions.arrow_udf(verdicts_of, from_arrow_schema(schema)).asNondeterministic()
    scored = dataframe.withColumn(_PROBLEM, problem).withColumn(_VERDICTS, udf(sent))
    verdicts = functions.col(_VERDICTS)
    error = functions.coalesce(_PROBLEM, verdicts[_FAULT])
    if options.filters:
        scored = scored.where(error.isNull() & verdicts[_KEPT])
    for index, (field, type) in enumerate(stored.items() if mask else ()):
        if not isinstance(type, types.NullType):
            old, new = _column(field), verdicts[f"{_MASKED}{index}"]
            new = new if field.holds_messages else new.cast(type)
            value = functions.when(verdicts[_CHANGED] & old.isNotNull(), new).otherwise(old)
            scored = _with_field(scored, field.path, value)
    results = [
        functions.when(error.isNull(), verdicts[f"_{i}"]).alias(name) for i, name in enumerate(added.names)
    ]
    return scored.select("*", *results, error.alias(prefix + "error")).drop(_PROBLEM, _VERDICTS)


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
    if not all(isinstance(name, str) for name in names):
        raise InputError("comity.spark.score() takes columns and roles by name: a string, or a list of them.")
    return tuple(map(str, names))


def _text_fields(dataframe: DataFrame, reading: ReadOptions) -> dict[Field, types.DataType]:
    """Return the columns or nested fields of text, and their types."""
    if not isinstance(dataframe, DataFrame):
        raise InputError("comity.spark.score() takes a Spark DataFrame, and the name of its column of text.")
    paths, kinds = zip(*_leaves(dataframe.schema, ()), strict=True)

    def sample(index: int) -> list[str]:
        """Stands in for the first values, which it would take a job to read."""
        return ["some words" if isinstance(kinds[index], _TEXT_TYPES) else "0"]

    def is_list(index: int) -> bool:
        items = types.StructType | types.MapType | types.StringType
        return isinstance(kind := kinds[index], types.ArrayType) and isinstance(kind.elementType, items)

    fields = choose_fields(paths, reading, "The data frame", sample, is_list)
    stored = {field: kinds[paths.index(field.path)] for field in fields}
    for field, type in stored.items():
        if not (field.holds_messages or isinstance(type, _TEXT_TYPES)):
            raise InputError(f"The column {field.name!r} holds {type.simpleString()}, not text.")
    return stored


def _check_roles(dataframe: DataFrame, fields: list[Field], roles: Sequence[str]) -> None:
    """With a misspelt role, every row would pass as clean."""
    rows = dataframe.select(*(_column(field).alias(field.name) for field in fields)).take(_CHECKED_ROWS)
    others = [list(zip(fields, row.asDict(recursive=True).values(), strict=True)) for row in rows]
    speakers = RowTexts.of([""] * len(rows), fields[0], others, roles).speakers
    if speakers and speakers.isdisjoint(map(role_of, roles)):
        raise InputError(
            f"No message in the first {_CHECKED_ROWS:,} rows has the role {listed(roles)}. "
            f"They have {listed(sorted(speakers))}. If it is rare, filter the frame to the rows that have it."
        )


def _leaves(struct: types.StructType, parent: Path) -> Iterator[tuple[Path, types.DataType]]:
    for field in struct:
        if isinstance(field.dataType, types.StructType):
            yield from _leaves(field.dataType, (*parent, field.name))
        else:
            yield (*parent, field.name), field.dataType


def _quoted(path: Path) -> str:
    return ".".join(f"`{str(name).replace('`', '``')}`" for name in path)


def _column(field: Field) -> Column:
    return functions.col(_quoted(field.path))


def _problem(text: Column) -> Column:
    too_long = functions.octet_length(text) > MAX_TEXT_BYTES
    return functions.when(too_long, f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes.").when(
        ~functions.is_valid_utf8(text), _NOT_UTF8
    )


def _sent(field: Field) -> Column:
    sound = functions.when(functions.isnull(_PROBLEM), _column(field))
    return sound if field.holds_messages else functions.coalesce(sound.cast("string"), functions.lit(""))


def _with_field(dataframe: DataFrame, path: Path, value: Column) -> DataFrame:
    if len(path) > 1:
        value = functions.col(_quoted(path[:1])).withField(_quoted(path[1:]), value)
    return dataframe.withColumn(str(path[0]), value)


def _check_clash(columns: list[str], added: list[str]) -> None:
    taken = [name.lower() for name in columns + added]  # Spark ignores letter case.
    if clashes := [name for name in added if taken.count(name.lower()) > 1]:
        raise InputError(
            f"The result would have two columns called {listed(clashes)}. "
            'Give the new columns other names, for example with prefix="score_".'
        )


def _verdicts(
    shipped: Broadcast[Detector],
    cells: pa.RecordBatch,
    fields: list[Field],
    options: ScoreOptions,
    added: pa.Schema,
) -> list[pa.Array]:
    detector = shipped.value  # A worker process loads this once, and runs one task at a time.
    if task := TaskContext.get():
        detector.threads = task.cpus()
    rows, faults = range(len(cells)), dict[int, str]()
    if len(fields) == 1 and not fields[0].holds_messages:
        texts = RowTexts(cells.column(0), fields[0])
    else:
        columns = (zip(repeat(field), _values(cells.column(field.name), faults)) for field in fields)
        texts = RowTexts.of(
            [""] * len(rows), fields[0], list(zip(*columns, strict=True)), options.reading.roles
        )
    faults = texts.faults | faults
    judgement = judge(detector, texts, options, added)
    edits = texts.edits(judgement.masked)
    return [
        *judgement.added.columns,
        pa.array(judgement.kept),
        pa.array(map(faults.get, rows), pa.string()),
        pa.array([row in edits and row not in faults for row in rows], pa.bool_()),
        *(edited_cells(cells, edits).columns if options.mask else ()),
    ]


def _values(column: pa.Array, faults: dict[int, str], first: int = 0) -> list[Any]:
    """Read a column, which begins at the row `first`. Spark lets a string hold any bytes."""
    try:
        return values_of(column)
    except UnicodeDecodeError:
        if len(column) > 1:
            return [_values(column.slice(row, 1), faults, row)[0] for row in range(len(column))]
        faults[first] = _NOT_UTF8
        return [None]
