"""The small models that a table is held against, and the share of them that a round takes."""

import zlib

from .generators import GENERATORS
from .target_cases import VARIANTS
from .target_forms import FAMILIES

ROUNDS = 4
FORMS = list(dict.fromkeys(form for family in FAMILIES.values() for form in family))
CASES = [(name, variant) for name in GENERATORS for variant in VARIANTS]


def in_rounds(metafunc, rows):
    """Those that belong to the rounds of --seeds."""
    rounds = {number % ROUNDS for number in metafunc.config.getoption("seeds")}
    return [row for row in rows if zlib.crc32(repr(row).encode()) % ROUNDS in rounds]
