"""A request as a decorator. The function's body runs with the hold, or there is a `TypeError` and it does not run."""

import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from coord import resources
from coord.flows.request import BaseRequest
from coord.resources import Template
from coord.tasks.task import Task

USE_A_BLOCK = "use a `with` block inside it"


@contextmanager
def _manager() -> Iterator[None]:
    yield


@asynccontextmanager
async def _async_manager() -> AsyncIterator[None]:
    yield


MANAGER_CODE = (_manager.__code__, _async_manager.__code__)  # every function that contextlib makes has one of these
NOT_RUN_YET = (CoroutineType, GeneratorType, AsyncGeneratorType, type(_manager()), type(_async_manager()))


def guard(request: BaseRequest[Any], function: Any, asynchronous: bool) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(guard(request, function.__func__, asynchronous))
    layers = _layers(function)
    _refuse_function(layers, asynchronous)
    template = Template(request._computed or [resources.as_resource(need) for need in request._needs], function)
    holds = not request._needs[0].period  # a rate is spent by the call, whenever the body runs
    wraps_lazy_body = any(_is_coroutine_function(layer) or _is_generator_function(layer) for layer in layers[1:])
    lazy_kinds: tuple[type, ...] = (Awaitable, Iterator, AsyncIterator) if wraps_lazy_body and not asynchronous else ()

    def request_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        needs = template.fill(args, kwargs)
        return type(request)(
            request._client, needs, request._wait, request._term or None, request._reentrant, request._max_waiting
        )

    def checked(result: object) -> object:
        if holds and isinstance(result, NOT_RUN_YET + lazy_kinds):
            _refuse_result(layers[-1], result)
        return result

    def guarded(*args: Any, **kwargs: Any) -> Any:
        with request_for(args, kwargs):
            return checked(function(*args, **kwargs))

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        async with request_for(args, kwargs):
            return checked(await function(*args, **kwargs))

    return functools.wraps(function)(guarded_async if asynchronous else guarded)


def _layers(function: Any) -> list[Any]:
    """The function and those that it says it wraps, outermost first."""
    layers = [function]
    while True:
        inner = function.func if isinstance(function, functools.partial) else getattr(function, "__wrapped__", None)
        if inner is None or any(inner is layer for layer in layers):
            return layers
        layers.append(function := inner)


def _called(function: Any) -> Any:
    """What a call of it runs."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if inspect.isroutine(function) else type(function).__call__


def _is_coroutine_function(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(_called(function))


def _is_generator_function(function: Any) -> bool:
    return inspect.isgeneratorfunction(called := _called(function)) or inspect.isasyncgenfunction(called)


def _refuse_function(layers: list[Any], asynchronous: bool) -> None:
    function = layers[0]
    if any(isinstance(layer, Task) for layer in layers):
        raise TypeError("workers would run this task without the hold; use @coord.task(lock=...), or needs=")
    if isinstance(function, type):
        raise TypeError(f"a class cannot be guarded; decorate a method, or {USE_A_BLOCK}")
    if not callable(function):
        raise TypeError(f"a {type(function).__name__} is not a function; put this decorator below the one that made it")
    if _is_generator_function(function) or getattr(_called(function), "__code__", None) in MANAGER_CODE:
        raise TypeError(f"the body of a generator or a context manager runs after its call has returned; {USE_A_BLOCK}")
    if _is_coroutine_function(function) and not asynchronous:
        raise TypeError("this client would block the event loop; decorate an async def with a coord.aio.Client")
    if asynchronous and not _is_coroutine_function(function):
        raise TypeError(
            "coord.aio.Client decorates an async def, so put it below any plain wrapper; use coord.Client for a def"
        )


def _refuse_result(function: Any, result: Any) -> None:
    """Only the result tells a wrapper that runs a lazy body, as `asyncio.run` does, from one that passes it on."""
    code = getattr(_called(function), "__code__", None)
    if isinstance(result, GeneratorType) and code and result.gi_code in code.co_consts:
        return  # the body has run, and made a generator expression
    if isinstance(result, CoroutineType):
        result.close()
    elif isinstance(result, Awaitable) and hasattr(result, "cancel"):
        result.cancel()
    raise TypeError(
        f"{getattr(function, '__qualname__', function)} returned a {type(result).__name__}, whose code would run "
        f"without the lock; put this decorator directly on the function that does the work, or {USE_A_BLOCK}"
    )
