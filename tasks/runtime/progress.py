"""Shows the progress that tasks report to the `okaeri` logger."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def progress_to(handler: logging.Handler) -> Iterator[None]:
    """Send progress to this handler while the block runs."""
    logger = logging.getLogger("okaeri")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
