"""Steps report progress to the `okaeri` logger. This shows it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def progress_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("okaeri")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
