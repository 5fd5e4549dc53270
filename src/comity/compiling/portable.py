"""The level of CPU that a wheel's kernels are built for. The build hook runs this file by its path."""

from llvmlite import binding

LEVEL = "x86-64-v3"
"""Intel's and AMD's CPUs with AVX2."""

ENVIRONMENT = {"NUMBA_CPU_NAME": LEVEL, "NUMBA_CPU_FEATURES": ""}

_FEATURES = "64bit avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"


def runs_here() -> bool:
    if not binding.get_process_triple().startswith("x86_64"):
        return False
    present = binding.get_host_cpu_features()
    return all(present.get(feature) for feature in _FEATURES.split())
