"""Work in daemon threads: unlike an executor's, they hold up neither Ctrl-C nor a passed deadline."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def start(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def finish() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=finish, daemon=True).start()
    return future


def each(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """`work` on all items at once. All have ended before the first error is raised."""
    futures = [start(partial(work, item)) for item in items]
    wait(futures)
    return [future.result() for future in futures]
