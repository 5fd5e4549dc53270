"""Compiles the kernels into the wheel, so that the first run after an install does not wait for them."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._cache = TemporaryDirectory()
        # An isolated build finds its own packages through PYTHONPATH.
        paths = filter(None, [str(Path(self.root, "src")), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        portable = runpy.run_path(str(Path(self.root, "src/comity/compiling/portable.py")))
        if portable["runs_here"]() and "NUMBA_CPU_NAME" not in environment:
            environment |= portable["ENVIRONMENT"]
        if version != "editable":  # An editable install keeps them in the source tree's own cache.
            environment["NUMBA_CACHE_DIR"] = self._cache.name
        command = [sys.executable, "-B", "-P", "-m", "comity.compiling.warmup"]
        if subprocess.run(command, env=environment, check=False).returncode:
            self.app.display_warning("Some kernels were not compiled. They will be on their first use.")
        for file in Path(self._cache.name).glob("comity/[!.]*"):
            build_data["force_include"][str(file)] = f"comity/compiling/shipped/{file.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._cache.cleanup()
