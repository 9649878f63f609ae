"""A progress bar on standard error, for long work in a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from photic import _native
from photic._engine import shows_progress

# Work that ends sooner shows no bar.
_DELAY_SECONDS = 0.5
_TICK_SECONDS = 0.1
_WIDTH = 30

# There is one line to draw on.
_line = threading.Lock()


@contextmanager
def progress_bar() -> Iterator[None]:
    if not (shows_progress() and _line.acquire(blocking=False)):
        yield
        return
    is_done = threading.Event()
    painter = threading.Thread(target=_paint, args=[is_done], daemon=True)
    try:
        _native.watch(True)
        painter.start()
        yield
    finally:
        is_done.set()
        try:
            _native.watch(False)
            if painter.ident:
                painter.join()
        finally:
            _line.release()


def _paint(is_done: threading.Event) -> None:
    began, line = time.monotonic(), ""
    while not is_done.wait(_TICK_SECONDS if line else _DELAY_SECONDS):
        label, done = _native.progress()
        bar = "" if done is None else f" [{'#' * int(done * _WIDTH):{_WIDTH}}] {done:.0%}"
        line = f"{time.monotonic() - began:3.0f}s {repr(label)[1:-1]}{bar}".ljust(len(line))
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
    if line:
        print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
