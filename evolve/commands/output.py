"""Reading scores and progress from a command's log, which may be huge and need not be text."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ..pool.retries import OUT_OF_GPU_MEMORY
from ..scoring import BadScore, flatten
from ..store.files import last_lines

# Lines longer than this are passed over.
BLOCK_BYTES = 1 << 22
COUNTERS = ("step", "total_steps")
_NUMBER = rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)"
_CANDIDATE = re.compile(rb"\n[ \t]*(\{.*\}|" + _NUMBER + rb")[ \t]*(?=\n)", re.IGNORECASE)
_RAISED = re.compile(r"\w(Error|Exception)\b")
Entries = dict[str, Any]


def _candidates(lines: bytes) -> list[bytes]:
    """The lines that may be a number or a JSON object. Progress bars end theirs with a return."""
    return _CANDIDATE.findall(b"\n" + lines.replace(b"\r", b"\n") + b"\n")


def _entries(line: bytes) -> Entries:
    """A JSON object by dotted key, without lists; nothing for any other line."""
    try:
        entries = flatten(json.loads(line.decode(errors="replace"))) if line[:1] == b"{" else {}
    except (ValueError, RecursionError):
        return {}
    return {key: value for key, value in entries.items() if not isinstance(value, list)}


def without_counters(entries: Entries) -> Entries:
    return {key: value for key, value in entries.items() if key not in COUNTERS}


class ProgressLines:
    """Follows a growing log."""

    def __init__(self, log: BinaryIO) -> None:
        self._log, self._unfinished = log, b""

    def new(self, to_the_end: bool) -> Iterator[Entries]:
        """The objects with a `step` that were written since the last call."""
        while (block := self._log.read(BLOCK_BYTES)) or (to_the_end and self._unfinished):
            lines, _, rest = (self._unfinished + (block or b"\n")).rpartition(b"\n")
            self._unfinished = rest[-BLOCK_BYTES:]
            if b'"step"' in lines:
                yield from (found for found in map(_entries, _candidates(lines)) if "step" in found)


def _candidates_backward(path: Path) -> Iterator[bytes]:
    with path.open("rb") as log:
        end, unfinished = log.seek(0, os.SEEK_END), b""
        while end:
            start = log.seek(max(0, end - BLOCK_BYTES))
            lines = log.read(end - start) + unfinished
            if end := start:
                unfinished, _, lines = lines.partition(b"\n")
                unfinished = unfinished if len(unfinished) <= BLOCK_BYTES else b"..."
            yield from reversed(_candidates(lines))


def final_score(path: Path, metric: str | None, only_by_name: bool) -> float | Entries:
    """What a function would have returned. Objects after the score's line add their metrics."""
    name, number = metric or "score", None
    mentions = re.compile(rf"[\"']{re.escape(name.rpartition('.')[2])}[\"'] ?:".encode())
    later: Entries = {}
    last: Entries = {}
    for line in _candidates_backward(path):
        if line[:1] != b"{":
            if not metric:
                return float(line)
            # A program that names its metric in a result may print a stray number after it.
            # One before a last object is stray too, and that object's metric is misspelt.
            is_stray = only_by_name or number is not None or (last and "step" not in later)
            number = number if is_stray else float(line)
            continue
        entries = _entries(line)
        if name in entries:
            if number is not None and "step" in entries:
                return number
            return without_counters(entries | {k: v for k, v in later.items() if k not in entries})
        if not entries and number is None and mentions.search(line):
            shown = line[:200].decode(errors="replace")
            raise BadScore(f"the command printed {shown!r}, which is not JSON. Use json.dumps")
        last = last or without_counters(entries)
        later = later if len(later) > 100 else entries | later
    if number is not None:
        return number
    if last and not only_by_name:
        return last
    wanted = f"a JSON object with '{metric or 'score'}'"
    lines = last_lines(path)
    raise BadScore(
        f"the command printed no line that is {'' if only_by_name else 'a number or '}{wanted}; "
        + (f"its last line was {lines[-1][-200:]!r}" if lines else "its standard output was empty")
    )


def last_words(err: Path, out: Path) -> str:
    """The line that best tells why a command failed. Launchers print their own after it."""
    lines = last_lines(err) or last_lines(out)
    raised = [line for line in lines if _RAISED.search(line)]
    telling = [line for line in raised if OUT_OF_GPU_MEMORY.search(line)]
    return (telling or raised or lines or [""])[-1]
