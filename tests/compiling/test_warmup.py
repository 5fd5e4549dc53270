"""The warm-up reaches every kernel, with the argument types that real models give it."""

import gc
import subprocess
import sys
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import pytest

import comity
from comity.compiling import cache
from comity.compiling.dispatcher import Dispatcher

ROOT = Path(__file__).parents[2]
PACKAGE = Path(comity.__file__).parent

# A process of its own, since other tests call kernels with types of their own.
SCRIPT = """
import gc, shutil, sys
from comity.compiling.dispatcher import Dispatcher
from comity.compiling.warmup import compile_kernels

compile_kernels()
not_in_the_build = {"onnxruntime", "pyarrow", "sentencepiece", "tokenizers", "typer"}
assert not not_in_the_build & set(sys.modules)

def signatures():
    found = (each for each in gc.get_objects() if type(each) is Dispatcher)
    return {(each.__name__, str(types)) for each in found for types in each.signatures}

warmed = signatures()
print(*(name for name, _ in warmed))

import comity, pyarrow
from comity.adapting.correction import NGRAMS
from comity.model import storage
from comity.scorers.linear import count_ngrams
from comity.text.batch import Batch
from comity.text.tokenising.words import split_batch

texts = ["", "Thanks, **noob** é.", "You stup1d m0r0n. I said so. " * 40]
texts.append("Eres un idiota, y nadie te quiere aquí.")
shutil.unpack_archive("tests/formats/adapted-1.zip", sys.argv[1])
for model in ("accurate", "tests/formats/model-1", sys.argv[1]):
    folder, mode = storage.locate(model)
    storage.read(folder).cascade(mode, forced=True).run(Batch.of(texts[:2]), threads=1)
    for policy in (None, sys.argv[2]):
        detector = comity.load(model, policy=policy)
        detector.predict(pyarrow.array(texts))
        detector.flagged_share(texts[:2])
        for text in [*texts[:2], texts[2][:60], texts[3]]:
            detector.score(text).unmeasured_language, detector.explain(text), detector.mask(text)
words, offsets = split_batch(Batch.of(texts))
count_ngrams(*words, offsets[1], offsets[2], NGRAMS[:])
assert signatures() == warmed, signatures() - warmed
"""


@pytest.fixture(scope="module")
def functions():
    """Every compiled function outside training, and the compiled functions that it calls."""
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        if "training" not in parts and "\n@kernel" in file.read_text(encoding="utf-8"):
            import_module(".".join(["comity", *parts]))
    found = [each for each in gc.get_objects() if type(each) is Dispatcher]
    return {
        each: {other for name in each.__code__.co_names for other in found if other is scope.get(name)}
        for each in found
        if (scope := each.py_func.__globals__)["__name__"].startswith("comity.")
        and ".training." not in scope["__name__"]
    }


def test_no_model_needs_a_kernel_that_the_warm_up_leaves_out(functions, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('version = 1\n[terms]\nallowed = ["noob"]\nblocked = ["said so"]\n')
    command = [sys.executable, "-c", SCRIPT, tmp_path / "adapted", policy]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    entries = functions.keys() - set().union(*functions.values())
    kernels = {each.__name__ for each in entries if "forceinline" not in each.targetoptions}
    assert "_screen" in kernels
    assert kernels <= set(run.stdout.split())


def test_a_process_that_finds_its_kernels_compiled_imports_no_scipy():
    script = (
        "import sys, comity; comity.load(policy={'terms': {'allowed': ['noob']}}).warm_up();"
        "sys.exit('scipy.linalg' in sys.modules)"
    )
    statuses = [subprocess.run([sys.executable, "-c", script]).returncode for _ in range(2)]
    assert statuses[-1] == 0


def test_a_kernel_calls_only_code_that_its_cache_key_covers(functions):
    for caller, callees in functions.items():
        for callee in callees:
            file = Path(callee.__code__.co_filename)
            shared = any(fnmatch(file.relative_to(PACKAGE).as_posix(), each) for each in cache.SHARED_SOURCES)
            assert shared or file.parent == Path(caller.__code__.co_filename).parent, (caller, callee)


def test_the_command_fills_the_chosen_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    run = subprocess.run([sys.executable, "-m", "comity", "compile"], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "The kernels are ready.\n")
    assert [*(tmp_path / "comity").glob("_screen-*"), *cache._SHIPPED.glob("_screen-*")]
