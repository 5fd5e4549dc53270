"""Kernels, their cache and the warm-up. This file imports nothing, so a command starts without Numba."""
