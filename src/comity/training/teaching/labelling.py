"""A teacher's logits, stored so that no text is labelled twice.

Each name has one file, with an int8 array for each run of texts under a checksum of those texts. The texts
themselves are never stored.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import safetensors.numpy
from rich.console import Console
from safetensors import SafetensorError

from comity.atomic import replacing
from comity.errors import InputError
from comity.text.arrays import Floats

_RUN_TEXTS = 2048
_STEPS = 8  # In one unit of log-odds.


@dataclass(frozen=True)
class Labeller:
    folder: Path
    label: Callable[[Sequence[str]], Floats]
    console: Console

    def logits(self, name: str, texts: Sequence[str]) -> Floats:
        """Return (heads, texts, labels) logits for one or more texts."""
        path, runs = self.folder / f"{quote(name, safe='')}.safetensors", []
        try:
            stored = safetensors.numpy.load_file(path) if path.exists() else {}
        except SafetensorError as error:
            raise InputError(
                f"Cannot read the logits in {path} ({error}). Delete it to label again."
            ) from error
        for first in range(0, len(texts), _RUN_TEXTS):
            run = texts[first : first + _RUN_TEXTS]
            key = hashlib.sha256("\0".join(run).encode(errors="surrogatepass")).hexdigest()[:16]
            if key not in stored:
                self.console.print(f"Labelling {name}: {first:,} of {len(texts):,} done")
                stored[key] = np.rint(_STEPS * self.label(run)).clip(-127, 127).astype(np.int8)
                self.folder.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(safetensors.numpy.save(stored))
            runs.append(stored[key])
        return np.concatenate(runs, axis=1, dtype=np.float32) / np.float32(_STEPS)
