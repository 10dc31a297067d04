"""Runs jobs in order on a thread that exists only while there are some, so that nothing needs closing."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class SerialExecutor(Executor):
    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._unfinished = 0

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        with self._lock:
            self._pool = self._pool or ThreadPoolExecutor(1, self._name)
            job = self._pool.submit(fn, *args, **kwargs)
            self._unfinished += 1
        job.add_done_callback(lambda _: self._finished())
        return job

    def _finished(self) -> None:
        with self._lock:
            self._unfinished -= 1
            if self._pool and not self._unfinished:
                self._pool.shutdown(wait=False)
                self._pool = None
