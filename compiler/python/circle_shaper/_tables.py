"""What the command's --list_* options print."""

from . import _core
from ._info import Rewrite


def available_rewrites() -> list[Rewrite]:
    """The rewrites that `Model.optimize` can enable or disable."""
    return [Rewrite(r.name, r.summary, r.in_o1, r.in_o2) for r in _core.available_rewrites()]


def operator_table() -> str:
    """The supported operators, in Markdown."""
    return _core.operator_table()


def target_tables() -> str:
    """What each target runs, in Markdown."""
    return _core.target_tables()


def shipped_parts() -> dict[str, str]:
    """The text models that `Model.prepend` and `Model.append` take by name."""
    return {part.name: part.text for part in _core.shipped_parts()}
