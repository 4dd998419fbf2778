"""Sending a job's output to its log files."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

_LIBC = ctypes.CDLL(None)


@contextmanager
def capture(out: Path, err: Path, own_process: bool) -> Iterator[None]:
    """A worker redirects its descriptors, which covers C code and child processes too.

    In the calling process the descriptors are the user's, so only Python's streams are swapped.
    """
    with ExitStack() as stack:
        for descriptor, path, redirect in [(1, out, redirect_stdout), (2, err, redirect_stderr)]:
            log = stack.enter_context(path.open("a", encoding="utf-8", errors="replace"))
            if own_process:
                os.dup2(log.fileno(), descriptor)
                stack.callback(_LIBC.fflush, None)
            else:
                stack.enter_context(redirect(log))
        yield
