"""Ctrl-C can land inside any library, which may turn it into an error of its own or swallow it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_asked_to_stop = Event()


def stop_on_signals() -> None:
    """For a command. SIGTERM and a closed terminal count as Ctrl-C, so that everything unwinds."""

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
    """After Ctrl-C, the block does not begin, and any error leaves it as a KeyboardInterrupt."""
    if _asked_to_stop.is_set():
        raise KeyboardInterrupt
    try:
        yield
    except Exception as error:
        # DuckDB's words for any signal, such as the one by which Prefect cancels a run.
        if _asked_to_stop.is_set() or error.args == ("Query interrupted",):
            raise KeyboardInterrupt from None
        raise
