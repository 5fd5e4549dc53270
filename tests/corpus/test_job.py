"""Whole jobs over folders, globs and zips."""

import gzip
import json
import re
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.corpus.job import Job
from comity.corpus.options import ScoreOptions
from comity.tables.formats import Format

LINES = '{"text": "you are an idiot"}\n{"text": "Thank you for the help"}\n'
SHARDS = ["a.jsonl", "sub/RC_2005-12.gz", "sub/c4.json.gz"]


def files(folder, hidden=False):
    found = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in sorted(found.items()) if hidden or name[0] != "."}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


@pytest.fixture
def run(spotter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "comity.corpus.job.load", lambda *_, threads, **__: vars(spotter).update(threads=threads) or spotter
    )
    for name in SHARDS:
        write(f"in/{name}", LINES)

    def run(*inputs, output="out", options=None, progress=lambda done: None, threads=2, **more):
        spotter.seen.clear()
        return Job(inputs or ["in"], output, options or ScoreOptions(), threads=threads, **more).run(progress)

    return run


@pytest.mark.parametrize(
    "inputs", [["in"], ["in/**/*.*"], ["in/*"], ["in/a.jsonl", "in/sub", "./in/a.jsonl"]]
)
def test_each_shard_gets_an_output_of_its_name_and_format(run, inputs):
    shares = []
    summary = run(*inputs, progress=lambda done: shares.append(done.share_read))
    written = files("out")
    assert list(written) == list(summary.shards) == SHARDS
    assert [gzip.decompress(written[name]) for name in SHARDS[1:]] == [written["a.jsonl"]] * 2
    assert [json.loads(line)["flagged"] for line in written["a.jsonl"].splitlines()] == [True, False]
    assert (summary.rows, summary.flagged, summary.by_label, shares[-1]) == (6, 3, {"toxic": 3}, 1)


def test_one_file_goes_to_a_folder_only_if_the_output_is_one(run):
    run("in/a.jsonl", output="file")
    run("in/a.jsonl", output="out/")
    assert files("out") == {"a.jsonl": Path("file").read_bytes()}


def test_a_corpus_goes_to_one_file_if_the_output_names_a_format(run):
    run(output="all.jsonl", options=ScoreOptions(only="flagged"))
    assert [json.loads(line)["source_file"] for line in Path("all.jsonl").read_text().splitlines()] == SHARDS


def test_another_format_changes_the_extension(run):
    write("in/chat.txt", "hello\n")
    run()
    run(output="tables", options=ScoreOptions(output_format=Format.PARQUET))
    assert "chat.csv" in files("out")
    assert list(files("tables")) == ["a.parquet", "chat.parquet", "sub/RC_2005-12.parquet", "sub/c4.parquet"]


def test_files_that_hold_no_comments_are_named_and_passed_over(run):
    others = {"README.md": "Hi", "empty.csv": "", "info.json": '{\n"rows": 6\n}', "users.json": '[{"id": 1}]'}
    for name, text in (others | {"_SUCCESS": "", ".a.jsonl.crc": "x"}).items():
        write(f"in/{name}", text)
    assert run().passed_over == [str(Path("in", name)) for name in others]
    assert list(files("out")) == SHARDS
    with pytest.raises(InputError, match="no column with a usual name"):
        run("in/u*.json")


def test_a_zip_is_read_as_a_folder(run):
    with zipfile.ZipFile("slack.zip", "w") as archive:
        archive.writestr("channels.json", '[{"name": "general"}]')
        archive.writestr("general/2020-01-01.json", '[{"text": "idiot"}]')
    run("slack.zip")
    assert files("out") == {
        "general/2020-01-01.json": b'[{"text": "idiot", "toxic": 0.750000, "flagged": true}]'
    }
    assert run("slack.zip").reused == 1
    run("slack.zip", "in/a.jsonl", output="both")
    assert list(files("both")) == ["in/a.jsonl", "slack/general/2020-01-01.json"]


@pytest.mark.parametrize("name", ["../a.csv", "b/../../a.csv", "..\\a.csv", "C:a.csv", "{folder}/a.csv"])
def test_no_name_in_a_zip_leads_outside_the_output(run, tmp_path, name):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr(name.format(folder=tmp_path), "text\na\n")
    before = files(tmp_path)
    with pytest.raises(InputError, match="leads outside"):
        run("in.zip")
    assert files(tmp_path) == before


def test_an_output_folder_inside_the_input_is_not_read(run):
    for _ in range(2):
        assert list(run(output="in/scored", report=Path("in/report.json")).shards) == SHARDS


@pytest.mark.parametrize(
    ("inputs", "more", "message"),
    [
        (["in"], {"output": "in"}, "would overwrite"),
        (["in/*"], {"output": "in"}, "would overwrite"),
        (["in"], {"removed": Path("out")}, "would overwrite"),
        (["in"], {"removed": Path("in")}, "would overwrite"),
        (["in/b.json"], {"report": Path("in/b.json")}, "would overwrite"),
        (["in/a.jsonl"], {"output": "x.csv", "removed": Path("x.csv")}, "would overwrite"),
        (["in"], {"options": ScoreOptions(output_format=Format.CSV)}, "would both be written"),
        (["in"], {"report": Path("report.pdf")}, "ends in .json or .html"),
        (["in/*.parquet"], {}, "No file matches"),
    ],
)
def test_a_mistake_is_refused_before_any_work(run, tmp_path, inputs, more, message):
    write("in/b.json", LINES)
    write("in/b.csv", "text\na\n")
    before = files(tmp_path)
    with pytest.raises(InputError, match=message):
        run(*inputs, **more)
    assert files(tmp_path) == before


def test_a_second_run_scores_only_what_changed(run, spotter):
    first = run()
    second = run()
    assert (spotter.seen, second.reused) == ([], 3)
    assert (second.rows, second.by_label, second.read) == (first.rows, first.by_label, first.read)

    write("in/a.jsonl", LINES.replace("help", "kelp"))
    assert (run().reused, len(spotter.seen)) == (2, 2)
    Path("out/a.jsonl").write_text("")
    Path("out/sub/c4.json.gz").unlink()
    assert run().reused == 1
    next(Path("out/.comity").iterdir()).write_text("{")
    assert run().reused == 2


def test_another_model_policy_or_option_scores_everything_again(run):
    policy = Path("policy.toml")
    policy.write_text("version = 1\n")
    for change in ({}, {"model": "fast"}, {"all_labels": True}, {"options": ScoreOptions(prefix="x")}, {}):
        assert run(policy=policy, **change).reused == 0
    assert run(policy=policy, threads=1).reused == 3
    policy.write_text("version = 1\nlabels.toxic.review = 0.9\n")
    assert run(policy=policy).reused == 0
    assert [run(policy=Path(preset)).reused for preset in ("chatbot", "chatbot", "strict")] == [0, 3, 0]


@pytest.mark.parametrize("calls", range(1, 6))
def test_a_run_that_is_stopped_and_run_again_equals_an_unbroken_one(run, calls):
    run(output="whole")
    run(options=ScoreOptions(only="clean"))
    remaining = iter(range(calls))

    def stop(done):
        if next(remaining, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=stop)
    Path("out/.a.jsonl.0123456789ab.partial").write_text("what a kill leaves")
    run()
    assert files("out", hidden=True) == files("whole", hidden=True)


def test_bad_rows_are_set_aside_beside_their_shard_until_it_is_mended(run):
    write("in/a.jsonl", LINES + "{broken\n")
    with pytest.raises(InputError, match=r"a\.jsonl, line 3"):
        run()
    skip = ScoreOptions(skip_bad_rows=True)
    assert [run(options=skip).set_aside for _ in range(2)] == [1, 1]
    assert json.loads(files("out")["_a.jsonl.rejects"])["content"] == "{broken\n"
    write("in/a.jsonl", LINES)
    run(options=skip)
    assert list(files("out")) == SHARDS


def test_a_damaged_shard_does_not_stop_a_job_that_skips_bad_rows(run):
    Path("in/cut.jsonl.gz").write_bytes(gzip.compress(LINES.encode() * 100)[:-9])
    [failure] = run(options=ScoreOptions(skip_bad_rows=True)).failures
    assert "cut.jsonl.gz" in failure
    assert list(files("out")) == SHARDS


def test_the_report_counts_rows_and_bytes_and_survives_a_second_run(run):
    settings = {"options": ScoreOptions(only="clean", tally=True), "removed": Path("removed")}
    run(options=ScoreOptions(only="clean"), removed=Path("removed"))
    run(report=Path("first.json"), **settings)
    assert run(report=Path("second.json"), **settings).reused == 3
    assert list(files("removed")) == SHARDS
    report = json.loads(Path("first.json").read_bytes())
    assert report == json.loads(Path("second.json").read_bytes())
    assert report["shards"]["a.jsonl"] == {
        "rows": 2,
        "flagged": 1,
        "set_aside": 0,
        "kept": {"rows": 1, "flagged": 0, "bytes": 22},
        "removed": {"rows": 1, "flagged": 1, "bytes": 16},
    }
    sample = {"file": str(Path("in/a.jsonl")), "position": 1, "text": "you are an idiot"}
    assert report["removed"] == {"rows": 3, "flagged": 3, "bytes": 48, "samples": [sample]}
    assert report["labels"]["toxic"]["removed"] == report["removed"]
    assert sum(sides["kept"]["bytes"] for sides in report["languages"].values()) == 66
    assert report["languages"]["en"]["kept"]["rows"] == 3


def test_comments_are_only_text_in_the_page(run):
    write("<b>.csv", "text\n<script>idiot()</script>\u202e\n")
    run(
        "<b>.csv",
        output="out.csv",
        options=ScoreOptions(only="clean", tally=True),
        report=Path("report.html"),
    )
    page = Path("report.html").read_text(encoding="utf-8")
    assert r"&lt;script&gt;idiot()&lt;/script&gt;\u202e" in page
    assert not re.search("<script|<b>", page)
    assert 'aria-label="100.0% of rows removed"' in page


def test_the_page_names_the_files_that_were_passed_over(run):
    write("in/notes.md", "Hi")
    run(options=ScoreOptions(tally=True), report=Path("report.html"))
    assert f"Passed over, with no comments: {Path('in/notes.md')}." in Path("report.html").read_text()


@pytest.mark.parametrize("own", ["in/clean/a.jsonl", "removed/a.jsonl"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_users_own_file_is_never_replaced(run, tmp_path, own, after_a_run):
    job = {"output": "in/clean", "options": ScoreOptions(only="clean"), "removed": Path("removed")}
    if after_a_run:
        run(**job)
    write(own, '{"text": "my own"}\n')
    before = files(tmp_path, hidden=True)
    with pytest.raises(InputError, match=r"would overwrite .*a\.jsonl, which no job wrote"):
        run(**job)
    assert files(tmp_path, hidden=True) == before


def test_a_job_whose_ledger_was_deleted_runs_again(run):
    run()
    before = files("out", hidden=True)
    shutil.rmtree("out/.comity")
    assert run().reused == 0
    assert files("out", hidden=True) == before


@pytest.mark.parametrize("renames", range(6))
def test_a_job_killed_between_renames_still_knows_its_outputs(run, monkeypatch, renames):
    job = {"options": ScoreOptions(only="clean"), "removed": Path("removed")}
    run("in/a.jsonl", output="out/", **job)
    rename, remaining = Path.replace, iter(range(renames))

    def die_or_rename(path, target):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", die_or_rename)
        with pytest.raises(KeyboardInterrupt):
            run("in/a.jsonl", output="out/", **job | {"options": ScoreOptions(only="flagged")})
    run("in/a.jsonl", output="out/", **job | {"options": ScoreOptions(only="clean", prefix="x")})
    assert [json.loads(files(side)["a.jsonl"])["xflagged"] for side in ("out", "removed")] == [False, True]


@pytest.mark.parametrize(
    ("name", "content", "emptied"), [("b.csv", "text\nidiot\n", ""), ("b.json", LINES, "{}")]
)
def test_a_shard_that_was_emptied_loses_its_outputs(run, name, content, emptied):
    options = ScoreOptions(only="clean")
    write(f"in/{name}", content)
    run(options=options, removed=Path("removed"))
    write(f"in/{name}", emptied)
    run(options=options, removed=Path("removed"))
    run(output="whole", options=options, removed=Path("whole-removed"))
    assert files("out", hidden=True) == files("whole", hidden=True)
    assert files("removed", hidden=True) == files("whole-removed", hidden=True)


@pytest.mark.parametrize("inputs", [["in"], ["in/*"], ["in/a.jsonl", "in/sub", "in/kept", "in/gone"]])
@pytest.mark.parametrize("output", ["out", "out.jsonl"])
def test_the_outputs_of_an_earlier_job_are_not_read(run, inputs, output):
    run(output="in/kept", options=ScoreOptions(only="clean", unchanged=True), removed=Path("in/gone"))
    run(output="in/all.csv")
    summary = run(*inputs, output=output)
    assert summary.rows == 6
    assert str(Path("in/gone/a.jsonl")) in summary.earlier_outputs


def test_outputs_are_read_when_they_are_asked_for(run):
    run(output="work/kept", options=ScoreOptions(only="clean", unchanged=True))
    assert run("work", output="first").rows == 3
    write("work/kept/own.jsonl", LINES)
    assert run("work/kept", output="second").rows == 5
    assert run("work/kept", "in", output="third").rows == 11


@pytest.fixture
def beside(run):
    """Start `second` while a job on `first` is half done. Return how that ends, and if it had to wait."""

    def beside(first, second, output):
        seconds, ended = [], threading.Event()

        def start_second(done):
            if not seconds:
                seconds.append(pool.submit(run, second, output=output))
                seconds[0].add_done_callback(lambda _: ended.set())
                seconds.append(not ended.wait(1 if (first, output) == (second, "out/") else 60))

        with ThreadPoolExecutor(1) as pool:
            assert run(first, output=output, progress=start_second).rows == 2
        return seconds

    return beside


def test_two_jobs_on_shards_with_like_names_both_finish(beside):
    names = [f"{'a' * 60}{number}.jsonl" for number in (1, 2)]
    for name in names:
        write(name, LINES)
    second, waited = beside(*names, "out/")
    assert (second.result().rows, waited) == (2, False)
    assert [path.name for path in sorted(Path("out").iterdir())] == [".comity", *names]


def test_a_second_job_on_the_same_shard_waits(beside):
    second, waited = beside("in/a.jsonl", "in/a.jsonl", "out/")
    assert (second.result().reused, waited) == (1, True)


def test_a_second_job_on_the_same_file_is_refused(beside):
    second, _ = beside("in/a.jsonl", "in/a.jsonl", "out.csv")
    assert "Another job is writing out.csv" in str(second.exception())


def test_bad_rows_leave_a_parquet_folder_readable(run):
    write("in/a.jsonl", LINES + "{broken\n")
    options = ScoreOptions(output_format=Format.PARQUET, skip_bad_rows=True)
    run(options=options)
    run("in/a.jsonl", output="out/b.parquet", options=options)
    assert pq.read_table("out").num_rows == 8
    assert sorted(path.name for path in Path("out").glob("*.rejects")) == [
        "_a.parquet.rejects",
        "_b.parquet.rejects",
    ]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("inputs", [["in/b.json"], ["in"]])
def test_a_file_of_nothing_but_bad_rows_is_an_error(run, inputs, output):
    write("in/b.json", "[1, 2]")
    skip = ScoreOptions(skip_bad_rows=True)
    with pytest.raises(InputError, match=r"No row could be read.*b\.json, row 1: this is not a JSON object"):
        run(*inputs, output=output, options=skip)
    assert not Path(output).exists()
    assert "No row could be read" in run(options=skip).failures[0]


@pytest.mark.parametrize("inputs", ["lake", "lake/table/day=1", "lake/table/*/*.parquet", "lake.zip"])
@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("delta", "_delta_log/00000000000000000000.json"),
        ("hudi", ".hoodie/hoodie.properties"),
        ("iceberg", "metadata/v1.metadata.json"),
    ],
)
def test_a_table_with_a_log_is_refused(run, inputs, kind, log):
    write(f"lake/table/{log}", "{}")
    Path("lake/table/day=1").mkdir()
    pq.write_table(pa.table({"text": ["deleted"]}), "lake/table/day=1/a.parquet")
    shutil.make_archive("lake", "zip", "lake")
    with pytest.raises(InputError, match=rf'deleted rows.*spark\.read\.format\("{kind}"\)'):
        run(inputs)
    assert run("lake/table/day=1/a.parquet", output="a.csv").rows == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["full.csv", "full.parquet", "full.xlsx", "full.jsonl.gz"])
def test_a_full_disk_is_named(run, name):
    Path(name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space") as caught:
        run("in/a.jsonl", output="out.csv", options=ScoreOptions(only="clean"), removed=Path(name))
    assert caught.value.filename == name
