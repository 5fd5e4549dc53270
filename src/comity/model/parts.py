"""A part's files: its arrays as safetensors and any ONNX graph, each under a checksum."""

import hashlib
import json
import mmap
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from comity.atomic import replacing
from comity.scorers.scorer import Part

_SIZE_BYTES = 8  # A safetensors file opens with the size of its header.
_KINDS = {"F": "f", "I": "i", "U": "u"}


def write_part(stem: Path, part: Part) -> dict[str, Any]:
    """Return the part's entry for the manifest."""
    arrays = {name: np.ascontiguousarray(array) for name, array in part.arrays.items()}
    checksums = {}
    for suffix, content in (("safetensors", safetensors.numpy.save(arrays)), ("onnx", part.graph_bytes())):
        if content:
            with replacing(stem.with_suffix(f".{suffix}")) as file:
                file.write(content)
            checksums[suffix] = hashlib.sha256(content).hexdigest()
    return {"kind": part.kind, "settings": part.settings, "sha256": checksums}


def read_part(stem: Path, entry: dict[str, Any], mapped: bool) -> Part:
    """If `mapped`, only what is used takes memory, but the files must never be written over."""

    def verified(suffix: str) -> bytes | Path:
        path = stem.with_suffix(f".{suffix}")
        with path.open("rb") as file:
            content = b"" if mapped else file.read()
            digest = hashlib.file_digest(file, "sha256") if mapped else hashlib.sha256(content)
        if digest.hexdigest() != entry["sha256"][suffix]:
            raise ValueError(f"{path.name} does not match its checksum")
        return path if mapped else content

    stored = verified("safetensors")
    arrays = _mapped(stored) if isinstance(stored, Path) else safetensors.numpy.load(stored)
    graph = verified("onnx") if "onnx" in entry["sha256"] else b""
    return Part(str(entry["kind"]), dict(entry["settings"]), arrays, graph)


def _mapped(path: Path) -> dict[str, NDArray[Any]]:
    """The safetensors package copies each array that it gives to NumPy."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # Kernels take writable arrays.
    first = _SIZE_BYTES + int.from_bytes(content[:_SIZE_BYTES], "little")
    data = np.frombuffer(content, np.uint8, offset=first)
    return {
        name: data[slice(*entry["data_offsets"])].view(_dtype(entry["dtype"])).reshape(entry["shape"])
        for name, entry in json.loads(content[_SIZE_BYTES:first]).items()
    }


def _dtype(name: str) -> str:
    """From a name such as `F32` to NumPy's."""
    return f"{_KINDS[name[0]]}{int(name[1:]) // 8}"
