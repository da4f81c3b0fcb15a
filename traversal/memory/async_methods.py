"""Gives each method of `Memory` its sync or async twin, and makes `help()` list their keyword arguments."""

import functools
import inspect
import typing
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from traversal.background import in_thread, wait

T = TypeVar("T")
P = ParamSpec("P")
Self = TypeVar("Self")


def blocking(method: Callable[Concatenate[Self, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Self, P], T]:
    """The sync twin of an async method."""

    @functools.wraps(method)
    def twin(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wait(method(self, *args, **kwargs))

    return twin


def threaded(method: Callable[Concatenate[Self, P], T]) -> Callable[Concatenate[Self, P], Coroutine[Any, Any, T]]:
    """The async twin of a sync method."""

    @functools.wraps(method)
    async def twin(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(functools.partial(method, self, *args, **kwargs))

    return twin


def with_help(cls: type[T]) -> type[T]:
    """Names each twin as the class does, and describes every key of a method's `**options` in its docstring."""
    for name, method in vars(cls).items():
        if not inspect.isfunction(method):
            continue
        method.__name__, method.__qualname__ = name, f"{cls.__name__}.{name}"
        if "options" in method.__annotations__:
            [options] = typing.get_args(method.__annotations__["options"])
            lines = [f"    {key}: {hint.__metadata__[0]}" for key, hint in options.__annotations__.items()]
            method.__doc__ = "\n".join([inspect.cleandoc(method.__doc__ or ""), "", "Options:", *lines])
    return cls
