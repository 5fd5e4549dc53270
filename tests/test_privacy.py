"""Comity and its dependencies send nothing, and store no device id."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Reaches every kind of stage, and ONNX Runtime with them. Python's own network calls are refused and listed.
PROGRAM = """
import json, os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, flush=True)
        raise OSError("no network")
    if event == "import" and arguments[0] == "onnxruntime" and os.getenv("ORT_DISABLE_TELEMETRY") != "1":
        raise ImportError("ONNX Runtime would report to Microsoft")

sys.addaudithook(watch)
import comity

with open(os.path.join(sys.argv[1], "scores.json"), encoding="utf-8") as file:
    texts = list(json.load(file))
detector = comity.load(sys.argv[1])
assert "judge" in {result.stage for result in detector.stream(texts)}
assert detector.score("Большое спасибо, теперь всё работает правильно.").unmeasured_language == "ru"
detector.mask("page snarfing you")
assert "onnxruntime" in sys.modules
"""


def run(home, *wrapper):
    folders = ("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "TMPDIR")
    environment = os.environ | dict.fromkeys(folders, str(home))
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    command = [*wrapper, sys.executable, "-c", PROGRAM, Path(__file__).with_name("formats") / "model-1"]
    finished = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_scoring_makes_no_network_call_and_leaves_no_file(tmp_path):
    assert run(tmp_path) == ""
    assert list(tmp_path.rglob("*")) == []


def test_native_code_opens_no_internet_socket(tmp_path):
    log = tmp_path / "calls.txt"
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=socket,execve", f"--output={log}"]
    if not shutil.which("strace") or subprocess.run([*trace, "true"]).returncode:
        pytest.skip("strace is missing, or may not trace here")
    run(tmp_path, *trace)
    calls = log.read_text()
    assert "python" in calls
    assert "AF_INET" not in calls
