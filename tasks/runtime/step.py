"""The thin Prefect task over a plain function."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.utilities.engine import get_state_for_result

from okaeri.interrupts import interruptible
from okaeri.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")


def step(function: Callable[P, R], name: str | None = None) -> Callable[P, R]:
    """Inside a flow, each call shows as a task. Outside one, it is just the function.

    Steps cache by content themselves, so Prefect keeps neither their inputs nor their results.
    """
    name = name or function.__name__.replace("_", " ")
    task = Task(
        _call,
        name=name,
        task_run_name=name,
        description=function.__doc__,
        cache_policy=NO_CACHE,
        persist_result=False,
    )

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with interruptible():
            if FlowRunContext.get() is None:
                return function(*args, **kwargs)
            # Prefect walks through every argument, but not into a partial.
            return task(partial(function, *args, **kwargs), _upstream([*args, *kwargs.values()]))

    return run


def _call(work: Callable[[], Any], upstream: list[State[Any]]) -> Any:
    with interruptible():
        return work()


def _upstream(arguments: Iterable[object]) -> list[State[Any]]:
    """The steps that made these arguments: the edges of the task graph."""
    inputs = [
        value
        for argument in arguments
        for value in (argument, *(argument.values() if isinstance(argument, dict) else ()))
        # These turn up inside results too, but no step made them.
        if not isinstance(value, Workspace | str | date)
    ]
    found = filter(None, map(get_state_for_result, inputs))
    # Prefect refuses to wait for a state that holds no result.
    return [state.model_copy(update={"data": True}) for state, _ in found]
