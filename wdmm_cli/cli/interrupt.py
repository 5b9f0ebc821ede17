"""Ctrl-C that works anywhere.

Python raises KeyboardInterrupt only between the main thread's bytecodes, so not inside a compiled kernel, and the
compiler can swallow it. A watchdog thread hears the signal itself and ends a program that has not unwound in time.
That loses nothing finished, since every file is written whole.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

UNWIND_SECONDS = 0.8
MESSAGE = "Interrupted. Finished work is kept: run the same command to go on."

_leaving = threading.Lock()


def run_interruptibly(program: Callable[[], object], tidy: Callable[[], None]) -> None:
    """Run `program` as this process's whole job. On Ctrl-C, call `tidy` and exit."""
    heard = threading.Event()
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())

    def watch() -> None:
        while receiver.recv(1) != bytes([signal.SIGINT]):
            pass
        heard.set()
        sys.unraisablehook = lambda unraisable: None
        time.sleep(UNWIND_SECONDS)
        _leave(tidy)

    threading.Thread(target=watch, daemon=True).start()
    try:
        program()
    except BaseException as error:
        # Compilers and imports turn an interrupt into errors of their own.
        if heard.is_set() or isinstance(error, KeyboardInterrupt | Interrupted):
            _leave(tidy)
        raise


class Interrupted(BaseException):
    """Carries a KeyboardInterrupt past click, which would report it as a failure."""


def _leave(tidy: Callable[[], None]) -> NoReturn:
    with _leaving:
        try:
            tidy()
            with suppress(OSError):
                print(f"\n{MESSAGE}", file=sys.stderr, flush=True)
                sys.stdout.flush()
        finally:
            os._exit(128 + signal.SIGINT)  # a normal exit would tear libraries down under kernels that still run
