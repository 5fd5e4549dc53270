"""Scoring a column of a Spark data frame."""

from __future__ import annotations

import os

import pyarrow as pa

from comity.detector import Detector, load
from comity.errors import InputError, needs_extra
from comity.tables.columns import find, listed
from comity.text.batch import MAX_TEXT_BYTES

with needs_extra("spark"):
    from pyspark import Broadcast, TaskContext
    from pyspark.sql import Column, DataFrame, functions, types

__all__ = ["score"]

_PROBLEM, _VERDICTS = "__comity_problem", "__comity_verdicts"


def score(
    dataframe: DataFrame,
    text_column: str,
    *,
    model: str | os.PathLike[str] = "balanced",
    policy: str | os.PathLike[str] | None = None,
    prefix: str = "",
) -> DataFrame:
    """Return the frame with a column for each label, `flagged`, `action` and `rule` if there is a policy,
    and `error`. `prefix` goes before each of these names.

    `model` and `policy` are those of `comity.load`. They are read on the driver and sent to the executors.
    Null text is clean. Text that is too long or not UTF-8 gets nulls, and the reason in `error`.
    """
    text = _text(dataframe, text_column)
    detector = load(model, policy=policy)
    outputs: list[tuple[str, types.DataType]] = [(label, types.FloatType()) for label in detector.labels]
    outputs.append(("flagged", types.BooleanType()))
    if policy is not None:
        outputs += [("action", types.StringType()), ("rule", types.StringType())]
    names = [prefix + name for name, _ in outputs] + [prefix + "error"]
    _check_clash(dataframe.columns, names)

    # Only the text goes to Python, and bad text not even that far.
    problem = functions.when(
        functions.octet_length(text) > MAX_TEXT_BYTES,
        f"The text is over the limit of {MAX_TEXT_BYTES:,} bytes.",
    ).when(~functions.is_valid_utf8(text), "The text is not valid UTF-8.")
    sound = functions.isnull(_PROBLEM)
    schema = types.StructType([types.StructField(f"_{i}", type) for i, (_, type) in enumerate(outputs)])
    shipped = dataframe.sparkSession.sparkContext.broadcast(detector)

    def judge(texts: pa.Array) -> pa.Array:
        return _judge(shipped, texts, schema.names)

    # Otherwise Spark would score the text once more for each later filter on the results.
    udf = functions.arrow_udf(judge, schema).asNondeterministic()
    verdicts = udf(functions.when(sound & text.isNotNull(), text).otherwise(""))
    columns = [functions.when(sound, functions.col(_VERDICTS)[field]) for field in schema.names]
    columns.append(functions.col(_PROBLEM))
    return (
        dataframe.withColumn(_PROBLEM, problem)
        .withColumn(_VERDICTS, verdicts)
        .select("*", *(column.alias(name) for column, name in zip(columns, names, strict=True)))
        .drop(_PROBLEM, _VERDICTS)
    )


def _text(dataframe: DataFrame, name: str) -> Column:
    if not isinstance(dataframe, DataFrame) or not isinstance(name, str):
        raise InputError("comity.spark.score() takes a Spark DataFrame, and the name of its column of text.")
    field = dataframe.schema[find(dataframe.columns, name, "The data frame")]
    if not isinstance(field.dataType, types.StringType | types.BinaryType | types.NullType):
        raise InputError(f"The column {field.name!r} holds {field.dataType.simpleString()}, not text.")
    return functions.col(f"`{field.name.replace('`', '``')}`").cast("string")


def _check_clash(columns: list[str], added: list[str]) -> None:
    taken = [name.lower() for name in columns + added]  # Spark ignores letter case.
    if clashes := [name for name in added if taken.count(name.lower()) > 1]:
        raise InputError(
            f"The result would have two columns called {listed(clashes)}. "
            'Give the new columns other names, for example with prefix="score_".'
        )


def _judge(shipped: Broadcast[Detector], texts: pa.Array, fields: list[str]) -> pa.Array:
    detector = shipped.value  # A worker process loads this once, and runs one task at a time.
    if task := TaskContext.get():
        detector.threads = task.cpus()
    verdicts = detector.verdicts(texts)
    columns = [*verdicts.scores.T, verdicts.flagged]
    if detector.policy is not None:
        columns += [pa.array(column, pa.string()) for column in (verdicts.actions, verdicts.rules)]
    return pa.StructArray.from_arrays(columns, fields)
