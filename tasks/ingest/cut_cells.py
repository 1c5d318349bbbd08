"""Tells whether the last cell of a file that ends with no line break was cut short."""

import re

from okaeri.events import EVENT_NAMES


def is_cut(column: str, cell: str, earlier: list[str]) -> bool:
    """Whether `cell` is only the start of what the earlier cells of our `column` hold."""
    if column == "event":
        is_known = cell in earlier or cell.lower() in EVENT_NAMES
        return not is_known and any(word.startswith(cell) for word in earlier)
    if column == "timestamp":
        cell, *earlier = (re.sub(r"(:\d\d)\.\d+", r"\1", time) for time in (cell, *earlier))
    shape, *shapes = (re.sub(r"\d", "0", text) for text in (cell, *earlier))
    if shape in shapes or not shapes[-1].startswith(shape):
        return False
    if column == "timestamp" and re.search(r":|^0000-00-00|^0{8}", shapes[-1]):
        return True
    return column in ("user_id", "item_id") and len(shapes) >= 50 and len(set(shapes)) == 1
