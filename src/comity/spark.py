"""Scoring a column of a Spark data frame."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pyarrow as pa

from comity.corpus.judging import added_schema, judge
from comity.corpus.options import ScoreOptions
from comity.detector import Detector, load
from comity.errors import InputError, needs_extra
from comity.tables.columns import find, listed
from comity.text.batch import MAX_TEXT_BYTES

with needs_extra("spark"):
    from pyspark import Broadcast, TaskContext
    from pyspark.sql import Column, DataFrame, functions, types
    from pyspark.sql.pandas.types import from_arrow_schema

__all__ = ["score"]

_PROBLEM, _VERDICTS = "__comity_problem", "__comity_verdicts"
_KEPT, _MASKED = "kept", "masked"


def score(
    dataframe: DataFrame,
    text_column: str,
    *,
    model: str | os.PathLike[str] = "balanced",
    policy: str | os.PathLike[str] | None = None,
    prefix: str = "",
    all_labels: bool = False,
    mask: bool = False,
    flagged_share: bool = False,
    max_flagged_share: float | None = None,
    unmeasured_language: bool = False,
) -> DataFrame:
    """Return the frame with a column for each label, `flagged`, `action` and `rule` if there is a policy,
    and `error`. `prefix` goes before each of these names.

    `model`, `policy` and `all_labels` are those of `comity.load`. The files are read on the driver and sent
    to the executors. The other arguments are the options of `comity score`.
    Null text is clean. Text that is too long or not UTF-8 gets nulls, and the reason in `error`.
    """
    path, stored_as = _text_field(dataframe, text_column)
    options = ScoreOptions(
        prefix=prefix,
        mask=mask,
        flagged_share=flagged_share,
        max_flagged_share=max_flagged_share,
        unmeasured_language=unmeasured_language,
    )
    detector = load(model, policy=policy, all_labels=all_labels)
    added = added_schema(detector, options)
    _check_clash(dataframe.columns, [*added.names, prefix + "error"])

    # Only the text goes to Python, and bad text not even that far.
    stored = functions.col(_quoted(path))
    text = stored.cast("string")
    problem = functions.when(
        functions.octet_length(text) > MAX_TEXT_BYTES,
        f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes.",
    ).when(~functions.is_valid_utf8(text), "The text is not valid UTF-8.")
    sound, verdicts = functions.isnull(_PROBLEM), functions.col(_VERDICTS)
    fields = [(f"_{index}", type) for index, type in enumerate(added.types)]
    schema = pa.schema([*fields, (_KEPT, pa.bool_()), (_MASKED, pa.string())])
    shipped = dataframe.sparkSession.sparkContext.broadcast(detector)

    def verdicts_of(texts: pa.Array) -> pa.Array:
        return _verdicts(shipped, texts, options, schema)

    # Otherwise Spark would score the text once more for each later filter on the results.
    udf = functions.arrow_udf(verdicts_of, from_arrow_schema(schema)).asNondeterministic()
    scored = dataframe.withColumn(_PROBLEM, problem).withColumn(
        _VERDICTS, udf(functions.when(sound & text.isNotNull(), text).otherwise(""))
    )
    if options.filters:
        scored = scored.where(sound & verdicts[_KEPT])
    if mask and not isinstance(stored_as, types.NullType):
        scored = _with_field(scored, path, functions.coalesce(verdicts[_MASKED].cast(stored_as), stored))
    columns = [functions.when(sound, verdicts[f"_{i}"]).alias(name) for i, name in enumerate(added.names)]
    return scored.select("*", *columns, functions.col(_PROBLEM).alias(prefix + "error")).drop(
        _PROBLEM, _VERDICTS
    )


def _text_field(dataframe: DataFrame, name: str) -> tuple[list[str], types.DataType]:
    """Return the names that lead to the column or nested field of text, and its type."""
    if not isinstance(dataframe, DataFrame) or not isinstance(name, str):
        raise InputError("comity.spark.score() takes a Spark DataFrame, and the name of its column of text.")
    fields = list(_leaves(dataframe.schema, []))
    path, type = fields[find([".".join(path) for path, _ in fields], name, "The data frame")]
    if not isinstance(type, types.StringType | types.BinaryType | types.NullType):
        raise InputError(f"The column {'.'.join(path)!r} holds {type.simpleString()}, not text.")
    return path, type


def _leaves(struct: types.StructType, parent: list[str]) -> Iterator[tuple[list[str], types.DataType]]:
    for field in struct:
        if isinstance(field.dataType, types.StructType):
            yield from _leaves(field.dataType, [*parent, field.name])
        else:
            yield [*parent, field.name], field.dataType


def _quoted(path: list[str]) -> str:
    return ".".join(f"`{name.replace('`', '``')}`" for name in path)


def _with_field(dataframe: DataFrame, path: list[str], value: Column) -> DataFrame:
    if len(path) > 1:
        value = functions.col(_quoted(path[:1])).withField(_quoted(path[1:]), value)
    return dataframe.withColumn(path[0], value)


def _check_clash(columns: list[str], added: list[str]) -> None:
    taken = [name.lower() for name in columns + added]  # Spark ignores letter case.
    if clashes := [name for name in added if taken.count(name.lower()) > 1]:
        raise InputError(
            f"The result would have two columns called {listed(clashes)}. "
            'Give the new columns other names, for example with prefix="score_".'
        )


def _verdicts(
    shipped: Broadcast[Detector], texts: pa.Array, options: ScoreOptions, schema: pa.Schema
) -> pa.Array:
    detector = shipped.value  # A worker process loads this once, and runs one task at a time.
    if task := TaskContext.get():
        detector.threads = task.cpus()
    judgement = judge(detector, texts, options)
    masked = pa.array(map(judgement.masked.get, range(len(texts))), pa.string())
    return pa.StructArray.from_arrays([*judgement.added.columns, judgement.kept, masked], schema.names)
