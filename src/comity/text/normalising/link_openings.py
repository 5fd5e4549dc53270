"""How a link begins. Apart from the kernels that read links, so that `import comity` needs no Numba."""

import re

OPENINGS = ("http://", "https://", "www.")
OPENING = f"(?i:{'|'.join(map(re.escape, OPENINGS))})"
"""Any of them, as part of a regular expression."""
