"""Okaeri's `@task`: a Prefect task inside a flow, and the plain function outside one."""

import ctypes
import threading
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import wraps
from inspect import signature
from typing import Any

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.exceptions import TerminationSignal
from prefect.futures import PrefectFuture, as_completed
from prefect.states import Cancelled
from prefect.utilities.annotations import opaque
from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from okaeri.errors import UnreachableError
from okaeri.interrupts import interruptible
from okaeri.tasks.runtime.failures import in_one_line
from okaeri.tasks.runtime.memory import release_freed_memory
from okaeri.workspace import Workspace

RETRY_DELAYS_SECONDS = [10.0, 30.0]

_submitted: list[PrefectFuture[Any]] = []
_working: set[int] = set()
"""The threads that are inside a submitted task."""
_stopping = threading.Event()
_signals: list[BaseException] = []
"""What interrupted the task that has just ended."""
_may_overlap = ContextVar("may_overlap", default=False)


class _Stopped(BaseException):
    """Raised inside a submitted task when its run ends early."""


class Step[**P, R](Task[P, R]):
    """A task that needs no Prefect server when no flow is running."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:  # type: ignore[override]
        with interruptible():
            if FlowRunContext.get() is None:
                return self.fn.__wrapped__(*args, **kwargs)  # type: ignore[attr-defined]
            result = super().__call__(*map(_whole, args), **kwargs)
        if _signals:
            raise _signals.pop()
        return result

    def submit(self, *args: Any) -> PrefectFuture[R] | R:  # type: ignore[override]
        """Start it beside the other tasks. Pass on what this returns, or wait with `results`."""
        if FlowRunContext.get() is None or not _may_overlap.get():
            return self(*args)  # type: ignore[call-arg]
        _submitted.append(future := super().submit(*map(_whole, args)))  # type: ignore[call-overload]
        return future


def task[**P, R](function: Callable[P, R], name: str | None = None, **options: Any) -> Step[P, R]:
    """Make a function a task. It is tried again if a server that it needs does not answer.

    Tasks cache by content themselves, so Prefect keeps neither their inputs nor their results.
    """
    name = name or function.__name__.replace("_", " ")
    defaults: dict[str, Any] = {
        "task_run_name": name,
        "retries": len(RETRY_DELAYS_SECONDS),
        "retry_delay_seconds": RETRY_DELAYS_SECONDS,
        "retry_condition_fn": lambda _, __, state: isinstance(state.data, UnreachableError),
    }
    return Step(
        _guarded(function),
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        **defaults | options,
    )


@contextmanager
def side_by_side(workspace: Workspace) -> Iterator[None]:
    """Let submitted tasks overlap in this block, unless `memory_limit` is set. None outlives it."""
    token = _may_overlap.set(not workspace.settings.memory_limit)
    try:
        # BLAS has one thread count for the process, and its rounding can depend on that.
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _may_overlap.reset(token)
        _stop_submitted()


def results[K, R](futures: Mapping[K, PrefectFuture[R] | R]) -> dict[K, R]:
    """Wait for all submitted tasks, and return these results, or raise the first failure."""
    for future in as_completed(_submitted):
        future.wait()
        if _signals:
            raise _signals.pop()
        # A task that is still pending waited for one that failed, and that one has the cause.
        if not future.state.is_pending():
            future.result()
    return {
        key: value.result() if isinstance(value, PrefectFuture) else value
        for key, value in futures.items()
    }


def _stop_submitted() -> None:
    """End the tasks that run in threads, which no signal reaches, and wait until they have."""
    _stopping.set()
    for thread in list(_working):
        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(thread), ctypes.py_object(_Stopped))
    while _submitted:
        _submitted.pop().wrapped_future.exception()  # type: ignore[attr-defined]
    _stopping.clear()
    _signals.clear()


def _whole(argument: Any) -> Any:
    """Keep Prefect from looking inside an argument, where any `()` would count as a dependency."""
    if isinstance(argument, dict):
        return {key: opaque(value) for key, value in argument.items()}
    return opaque(argument)


def _guarded[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """The function as Prefect runs it: it can be stopped, and its errors are safe to store."""

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> R | State[Any]:
        # Prefect takes a task for the maker of all that its result holds, inputs included.
        inputs = [copy(one) if isinstance(one, Workspace | BaseModel) else one for one in args]
        thread = threading.get_ident()
        try:
            if thread != threading.main_thread().ident:
                _working.add(thread)
            if _stopping.is_set():
                raise _Stopped
            with in_one_line(), interruptible():
                return function(*inputs, **kwargs)  # type: ignore[arg-type]
        except (_Stopped, KeyboardInterrupt, SystemExit, TerminationSignal) as stop:
            # Prefect would record a crash, so the caller raises it once the task has ended.
            if not isinstance(stop, _Stopped):
                _signals.append(stop)
            return Cancelled(message="The run ended before this task did.")
        finally:
            _working.discard(thread)
            release_freed_memory()

    # Prefect would evaluate the annotations, which may name what only a type checker imports.
    vars(guarded)["__signature__"] = signature(function, annotation_format=Format.STRING)
    return guarded  # type: ignore[return-value]
