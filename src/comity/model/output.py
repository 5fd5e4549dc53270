"""The output folder. An earlier model in it stays whole until the new one is ready."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from comity.errors import InputError
from comity.model.storage import MANIFEST

CARD, CURVES, SWEEP = "MODEL_CARD.md", "learning-curves.png", "routing.png"

_WORK, _FINGERPRINT = ".training", "fingerprint"
_OURS = (
    MANIFEST,
    "part-*.safetensors",
    "part-*.onnx",
    "router-*.safetensors",
    "label-*.safetensors",
    CARD,
    CURVES,
    SWEEP,
)


def check_output(out: Path, force: bool, resume: bool | None = None) -> None:
    """Refuse a folder that holds anything of worth. `resume` is None for a command without that option."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out the name of a folder.")
    unfinished = (out / _WORK / _FINGERPRINT).is_file()
    if force or not (unfinished or any(path.name != _WORK for path in out.glob("*"))):
        return
    if resume is None or not unfinished:
        finished = " It holds no unfinished run to resume." if resume else ""
        raise InputError(f"{out} exists already.{finished} Choose another folder, or add --force.")
    if not resume:
        raise InputError(
            f"{out} holds an unfinished run. Continue with --resume, or start again with --force."
        )


def work_folder(out: Path, fingerprint: str, resume: bool) -> Path:
    """Return the folder for checkpoints: empty, or as the same run left it."""
    work = out / _WORK
    mark = work / _FINGERPRINT
    if resume and any(work.glob("*.safetensors")):
        if not mark.is_file() or mark.read_text() != fingerprint:
            raise InputError(
                f"The unfinished run in {out} had other data, settings or seed. "
                "Repeat its command with --resume, or start again with --force alone."
            )
        return work
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    mark.write_text(fingerprint)
    return work


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yield a folder whose files then replace a model's in `out`. Other files there are left alone."""
    staged = out / _WORK / "model"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    yield staged
    for pattern in _OURS:
        for old in out.glob(pattern):
            old.unlink()
    for new in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST):
        new.replace(out / new.name)
    shutil.rmtree(out / _WORK)
