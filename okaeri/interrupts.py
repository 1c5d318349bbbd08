"""Makes Ctrl-C stop a command, even where a library swallows it or turns it into an error."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_asked_to_stop = Event()


def stop_on_signals() -> None:
    """Treat SIGTERM and a closed terminal as Ctrl-C, so that a command cleans up as it ends."""

    def stop(*_: object) -> None:
        _asked_to_stop.set()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    # Python prints, and then drops, what is raised inside a finaliser.
    sys.unraisablehook = lambda lost: _asked_to_stop.is_set() or sys.__unraisablehook__(lost)


@contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C, raise KeyboardInterrupt in place of the block, or of any error in it."""
    if _asked_to_stop.is_set():
        raise KeyboardInterrupt
    try:
        yield
    except Exception as error:
        # DuckDB's words for any signal, such as the one by which Prefect cancels a run.
        if _asked_to_stop.is_set() or error.args == ("Query interrupted",):
            raise KeyboardInterrupt from None
        raise
