"""One real cluster, of two executor processes, serves all of these tests."""

import os
import runpy
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import comity
from comity.corpus.job import Job
from comity.corpus.options import ScoreOptions
from comity.model import storage
from comity.text.batch import MAX_TEXT_BYTES

pyspark = pytest.importorskip("pyspark")
if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    pytest.skip("Spark needs Java", allow_module_level=True)

from pyspark import cloudpickle  # noqa: E402
from pyspark.sql.functions import arrow_udf  # noqa: E402

from comity.spark import score  # noqa: E402

ROOT = Path(__file__).parents[1]
RUDE, KIND = "You are a stupid idiot.", "Thanks for the edit."
TEXTS = [f"{[RUDE, KIND, 'Café 🎉', ''][row % 4]} {'word ' * (row % 7)}" for row in range(400)]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    local_cluster = runpy.run_path(ROOT / "benchmarks" / "spark.py")["local_cluster"]
    with local_cluster(tmp_path_factory.mktemp("cluster")) as session:
        session.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 25)
        yield session


@pytest.fixture
def frame(spark, tmp_path):
    def make(partitions=2, **columns):
        path = tmp_path / "comments.parquet"
        pq.write_table(pa.table({"id": range(len(next(iter(columns.values())))), **columns}), path)
        return spark.read.parquet(str(path)).repartition(partitions, "id")

    return make


def assert_as_the_library(rows, detector, prefix=""):
    assert [row.id for row in rows] == list(range(len(TEXTS)))
    expected = detector.verdicts(TEXTS)
    scores = [[row[prefix + label] for label in detector.labels] for row in rows]
    np.testing.assert_allclose(scores, expected.scores, atol=1e-4)
    assert [row[prefix + "flagged"] for row in rows] == expected.flagged.tolist()


def test_null_text_is_clean_and_bad_text_gets_the_reason(frame):
    longest = b"a" * MAX_TEXT_BYTES
    texts = [RUDE.encode(), None, b"caf\xe9", longest + b"a", b"\xed\xa0\x80", longest, b"nul \0 here"]
    scored = score(frame(text=texts), "text", model="fast")
    assert scored.columns == ["id", "text", *comity.load("fast").labels, "flagged", "error"]
    rows = sorted(scored.drop("text").collect())
    assert [row.flagged for row in rows] == [True, False, None, None, None, False, False]
    assert [row.toxic for row in rows[1:5]] == [0, None, None, None]
    utf8, size = "The text is not valid UTF-8.", "The text is over the limit of 2,000,000 bytes."
    assert [row.error for row in rows] == [None, None, utf8, size, utf8, None, None]


def test_a_model_and_a_policy_that_only_the_driver_had_reach_the_executors(frame, tmp_path):
    model, policy = tmp_path / "model", tmp_path / "policy.toml"
    model.mkdir()
    stored = storage.read(storage.BUNDLED)
    for stage in stored.stages:
        stage.bias[:] += 0.5
    storage.write(stored, model)
    policy.write_text('version = 1\nterms.blocked = ["cafe"]\n')
    detector = comity.load(model, policy=policy)
    comments = frame(**{"the `text`.en": TEXTS, "Toxic": [[{"by": "007"}]] * len(TEXTS)})
    scored = score(comments, "the `text`.en", model=model, policy=policy, prefix="a.")
    shutil.rmtree(model)
    policy.unlink()
    rows = sorted(scored.collect())
    assert_as_the_library(rows, detector, "a.")
    assert [row[1] for row in rows] == TEXTS
    assert rows[0].Toxic[0].by == "007"
    assert [(row["a.action"], row["a.rule"]) for row in rows[1:3]] == [
        ("allow", None),
        ("block", "terms.blocked: cafe"),
    ]


def test_each_worker_loads_once_and_scores_once_on_its_tasks_cores(frame, tmp_path, monkeypatch):
    log, detector = tmp_path / "log", comity.load("fast", threads=8)

    def note(*words):
        with log.open("a") as file:
            print(*words, file=file)

    class Spy:
        labels, policy = detector.labels, None

        def __setstate__(self, state):
            note("load", os.getpid())
            self.__dict__.update(state)

        def verdicts(self, texts):
            note("score", self.threads, len(texts))
            return self.detector.verdicts(texts)

    spy = Spy()
    spy.detector = detector
    del detector

    class Parcel:  # A broadcast uses plain pickle, which cannot send a local class.
        labels, policy = spy.labels, None

        def __reduce__(self):
            return cloudpickle.loads, (cloudpickle.dumps(spy),)

    monkeypatch.setattr("comity.spark.load", lambda *_, **__: Parcel())
    assert len(score(frame(8, text=TEXTS), "text").where("flagged").collect()) == len(TEXTS) // 4
    entries = [line.split() for line in log.read_text().splitlines()]
    loads, calls = ([rest for first, *rest in entries if first == kind] for kind in ("load", "score"))
    assert 1 <= len(loads) <= 2
    assert {threads for threads, _ in calls} == {"1"}
    assert sum(int(rows) for _, rows in calls) == len(TEXTS)


def test_a_nested_text_is_masked_and_filtered_by_its_flagged_share(frame):
    page, thai = f"{KIND} " * 20 + RUDE, "วันนี้อากาศดีมาก ฉันจะไปเดินเล่นที่สวนสาธารณะกับเพื่อน"
    detector, texts = comity.load("fast", all_labels=True), [f"{RUDE} {KIND}", page, thai, None, RUDE]
    options = {"model": "fast", "all_labels": True, "mask": True, "unmeasured_language": True}
    documents = frame(doc=[{"text": text, "n": 1} for text in texts])
    scored = score(documents, "doc.text", max_flagged_share=0.7, **options)
    added = [*detector.labels, "flagged", "flagged_share", "unmeasured_language", "error"]
    assert scored.columns == ["id", "doc", *added]
    rows = sorted(scored.collect())
    assert [row.doc.text for row in rows] == [*map(detector.mask, texts[:3]), None]
    assert "*****" in rows[0].doc.text
    np.testing.assert_allclose([row.flagged_share for row in rows[:3]], detector.flagged_share(texts[:3]))
    assert [row.unmeasured_language for row in rows] == [None, None, "th", None]


def test_conversations_are_judged_by_their_worst_message_and_masked_in_place(frame):
    def chat(*texts):
        return [
            {"from": speaker, "value": text} for speaker, text in zip(("human", "gpt"), texts, strict=True)
        ]

    detector, chats = (
        comity.load("fast"),
        [chat(KIND, RUDE), chat(RUDE, KIND), [], None, chat("a" * 2_000_001, "")],
    )
    conversations = frame(conversations=chats)
    rows = sorted(score(conversations, model="fast", mask=True, explain=True).collect())
    assert [row.flagged for row in rows] == [True, True, False, False, None]
    assert [row.worst_field for row in rows] == ["conversations[1]", "conversations[0]", None, None, None]
    assert rows[0].toxic == pytest.approx(detector.score(RUDE).scores["toxic"], abs=1e-4)
    assert [message.asDict() for message in rows[0].conversations] == chat(KIND, detector.mask(RUDE))
    assert {span.field for span in rows[0].spans} == {"conversations[1]"}
    assert ([row.conversations for row in rows[2:4]], "over the limit" in rows[4].error) == ([[], None], True)
    replies = score(conversations, "conversations", model="fast", role="assistant")
    assert [row.flagged for row in sorted(replies.collect())] == [True, False, False, False, False]
    with pytest.raises(comity.InputError, match="has the role 'asistant'"):
        score(conversations, role="asistant")


def test_several_columns_and_messages_as_maps_are_read(spark):
    rows = spark.sql(
        f"""select id, prompt, array(map('role', 'assistant', 'content', reply)) as chosen from values
        (1, '{RUDE}', '{KIND}'), (2, null, '{RUDE}'),
        (3, '{KIND}', cast(x'ff' as string)) as (id, prompt, reply)"""
    )
    scored = score(rows, ["prompt", "chosen"], model="fast", mask=True)
    shown = scored.selectExpr("id", "prompt", "if(id < 3, chosen[0].content, '')", "worst_field", "error")
    masked = comity.load("fast").mask(RUDE)
    assert list(map(tuple, sorted(shown.collect()))) == [
        (1, masked, KIND, "prompt", None),
        (2, None, masked, "chosen[0]", None),
        (3, KIND, "", None, "The text is not valid UTF-8."),
    ]


def test_spark_reads_its_own_file_after_comity_score(spark, tmp_path):
    times = "timestamp'9999-12-31 00:00:00' as until, array(timestamp'1000-01-01 01:02:03.000004') as since"
    for name, more in (("times", ""), ("mixed", ", timestamp_ntz'2020-01-02 03:04:05' as local")):
        written, scored = tmp_path / name, tmp_path / f"{name} scored"
        original = spark.sql(f"select '{RUDE}' as text, {times}{more}")
        original.write.parquet(str(written))
        options = ScoreOptions(explain=True, flagged_share=True)
        Job([str(written)], str(scored), options, model="fast").run(lambda done: None)
        read = spark.read.parquet(str(scored))
        assert read.select(original.columns).dtypes == original.dtypes
        assert read.select(original.columns).exceptAll(original).isEmpty()
        assert read.where("flagged and toxic > 0 and size(spans) > 0 and flagged_share > 0").count() == 1


def test_the_job_in_the_docs_keeps_the_clean_comments(frame, tmp_path, monkeypatch):
    frame(text=[RUDE, KIND, None])
    page = (ROOT / "docs" / "spark.md").read_text(encoding="utf-8")
    monkeypatch.setattr("sys.argv", ["clean.py", str(tmp_path / "comments.parquet"), str(tmp_path / "clean")])
    exec(page.split("```python")[1].split("```")[0], {})
    assert pq.read_table(tmp_path / "clean")["text"].to_pylist() == [KIND, None]


def test_mistakes_are_reported_before_a_job_starts(spark, tmp_path):
    comments, policy = spark.sql("select 1 as id, 'hello' as text"), tmp_path / "policy.toml"
    policy.write_text("version = 1\nlabels.toxic.review = 2\n")
    for arguments, options, message in (
        ((comments, "body"), {}, "no column 'body'"),
        ((comments, "id"), {}, "holds int, not text"),
        ((["hello"], "text"), {}, "takes a Spark DataFrame"),
        ((comments.withColumnRenamed("id", "Flagged"), "text"), {}, "two columns called 'flagged'"),
        ((comments, "text"), {"model": "quick"}, "no model 'quick'"),
        ((comments, "text"), {"policy": policy}, "labels.toxic.review"),
    ):
        with pytest.raises(comity.ComityError, match=message):
            score(*arguments, **options)


def test_no_row_is_lost_when_an_executor_is_killed_in_mid_job(spark, frame, tmp_path):
    stalled = tmp_path / "stalled"

    @arrow_udf("int")
    def attempt(ids: pa.Array, scores: pa.Array) -> pa.Array:
        """Hold up the first try at one scored row, and name its executor, which is the working folder."""
        number = pyspark.TaskContext.get().attemptNumber()
        if number == 0 and 300 in ids.to_pylist():
            stalled.symlink_to(Path.cwd())
            time.sleep(120)
        return pa.array([number] * len(ids), pa.int32())

    scored = score(frame(4, text=TEXTS), "text").withColumn("attempt", attempt("id", "toxic"))
    with ThreadPoolExecutor() as pool:
        job = pool.submit(scored.collect)
        while not (stalled.is_symlink() or job.done()):
            time.sleep(0.1)
        if not job.done():
            assert spark.sparkContext._jsc.sc().killAndReplaceExecutor(stalled.readlink().name)
        rows = sorted(job.result())
    assert rows[300].attempt > 0
    assert_as_the_library(rows, comity.load())
