"""The size of a batch, for a kernel that must allocate for it.

An array's own `sum` or `max` would do, but loading a kernel that calls one imports SciPy, if it is installed.
"""

from comity.compiling.kernels import step
from comity.text.arrays import Int64s


@step
def extent(starts: Int64s, ends: Int64s) -> tuple[int, int]:
    """Return the bytes of all texts, and those of the longest."""
    total = longest = 0
    for text in range(len(starts)):
        total, longest = total + ends[text] - starts[text], max(longest, ends[text] - starts[text])
    return total, longest
