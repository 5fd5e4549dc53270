"""An ONNX graph that is opened on first use: a run that the screen answers alone never pays for it."""

import os
import threading
from typing import Any

from numpy.typing import NDArray

from comity import memory
from comity.errors import ModelError
from comity.scorers.scorer import Part
from comity.text.arrays import Floats

# ONNX Runtime reads this when it is imported. Without it, versions from 1.29 on store a device id and report
# to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_opening = threading.Lock()


class Graph:
    def __init__(self, part: Part) -> None:
        if not part.graph:
            raise ModelError(f"a {part.kind} lacks its graph")
        self._graph = part.graph
        self._session: Any = None

    def run(self, **inputs: NDArray[Any]) -> Floats:
        output: Floats = (self._session or self._open()).run(None, inputs)[0]
        return output

    def _open(self) -> Any:
        import onnxruntime

        with _opening:
            if self._session is None:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1  # The cascade spreads comments over threads itself.
                options.enable_mem_pattern = False  # It would keep a plan for every shape that it meets.
                options.log_severity_level = 3
                try:
                    self._session = onnxruntime.InferenceSession(
                        self._graph, options, ["CPUExecutionProvider"]
                    )
                except Exception as error:  # Its errors share no narrower base.
                    raise ModelError(f"ONNX Runtime cannot load this model's network: {error}") from error
                memory.trim()
        return self._session
