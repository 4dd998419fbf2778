"""Running the command of one individual."""

import errno
import math
import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

from .. import deeppavlov
from ..errors import one_line
from ..pool.family import cause_of_end, kill_descendants, signal_all
from ..scoring import BadScore
from ..store import ModelFolder
from ..trial import Trial
from .arguments import FOLD_NAMES, OWN_NAMES, fill
from .output import COUNTERS, Entries, ProgressLines, final_score, last_words, without_counters

POLL_SECONDS = 0.02
# How long a command that is stopped early may tidy up.
TERMINATION_SECONDS = 3
_TAKEN = ("self", "score")  # by the parameters of Trial.report


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 1e300)


def _is_hopeless(entries: Entries, trial: Trial) -> bool:
    """Report a progress line, and ask whether to stop."""
    numbers = {key: value for key, value in without_counters(entries).items() if _is_number(value)}
    name = trial.metric or (next(iter(numbers)) if len(numbers) == 1 else "score")
    step, total = (
        entries[key] if _is_number(entries.get(key)) and math.isfinite(entries[key]) else None
        for key in COUNTERS
    )
    if name not in numbers or step is None:
        return False
    score = numbers.pop(name)
    trial.report(step, score, **{key: value for key, value in numbers.items() if key not in _TAKEN})
    return trial.should_stop(total)


class Command:
    """The command writes straight to its logs, so no amount of output can block it."""

    def __init__(self, words: Sequence[str], environment: dict[str, str], own_process: bool):
        self._words, self._own_process = words, own_process
        # Progress lines are of no use while they wait in a buffer.
        self._environment = {"PYTHONUNBUFFERED": "1", **environment}

    def __call__(self, config: dict[str, Any], trial: Trial) -> float | Entries:
        folder = ModelFolder(trial.folder)
        process = self._launch(config, trial, folder)
        # Waiting with a time-out would notice the end of a short command late.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        try:
            if stopped_at := self._follow(waiter, trial, folder):
                return without_counters(stopped_at)
        finally:
            self._end(process, waiter)
        if process.returncode:
            words = one_line(last_words(folder.err, folder.out))
            if os.strerror(errno.ENOSPC) in words:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            cause = f"the command {cause_of_end(process.returncode)}"
            raise BadScore(f"{cause}: {words}" if words else cause)
        return final_score(folder.out, trial.metric, only_by_name=deeppavlov.is_pipeline(config))

    def _launch(
        self, config: dict[str, Any], trial: Trial, folder: ModelFolder
    ) -> subprocess.Popen[bytes]:
        values = vars(trial) | {"config": folder.config, "parent": trial.parent or ""}
        own = {name: str(values[name]) for name in OWN_NAMES + (FOLD_NAMES if trial.folds else ())}
        words = fill(self._words, own, config)
        folder.write_command(shlex.join(words))
        environment = self._environment | {f"EVOLVE_{name.upper()}": own[name] for name in own}
        for name in deeppavlov.OVERRIDES:
            environment.pop(name, None)
        with folder.out.open("ab") as out, folder.err.open("ab") as err:
            try:
                return subprocess.Popen(
                    words, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
                )
            except OSError as error:
                raise BadScore(
                    f"{one_line(words[0])} cannot be started ({error.strerror}). A script needs "
                    "a first line like #!/bin/sh, and Unix line ends"
                ) from None

    def _follow(
        self, waiter: threading.Thread, trial: Trial, folder: ModelFolder
    ) -> Entries | None:
        """The line at which it must stop. Later lines never count, however soon they came."""
        with folder.out.open("rb") as log:
            lines, has_ended = ProgressLines(log), False
            while not has_ended:
                waiter.join(POLL_SECONDS)
                has_ended = not waiter.is_alive()
                for entries in lines.new(to_the_end=has_ended):
                    if _is_hopeless(entries, trial):
                        return entries
        return None

    def _end(self, process: subprocess.Popen[bytes], waiter: threading.Thread) -> None:
        if waiter.is_alive():
            tree = []
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                tree = [root, *root.children(recursive=True)]
            signal_all(tree, signal.SIGTERM)
            waiter.join(TERMINATION_SECONDS)
            signal_all(tree, signal.SIGKILL)
            waiter.join()
        if self._own_process:
            kill_descendants()
