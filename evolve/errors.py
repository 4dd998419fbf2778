"""What evolve raises on purpose. The command line prints these without a traceback."""

import difflib
import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

Notify = Callable[[str], None]


def silent(message: str) -> None:
    """A `Notify` for where another reader of the same files does the telling."""


class EvolveError(Exception):
    """A run that cannot go on, or that has no result."""

    exit_status = 1


class InputError(EvolveError, ValueError):
    """A config, option, table or folder that cannot be used as given."""

    exit_status = 2


class ConfigError(InputError):
    """A bad key or value in a config; `in_file` adds where it came from."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, which can be resumed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_status = 128 + signal_number


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def in_file(source: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise InputError(f"{source}: {error}") from None


def bad_value(key: str, value: object, problem: str) -> ConfigError:
    shown = repr(value)
    return ConfigError(f"{key} is {shown if len(shown) <= 120 else shown[:117] + '...'}, {problem}")


def nearest(name: object, valid: Iterable[str]) -> str:
    """Advice for a name that is not among the `valid` ones."""
    by_folded = {option.casefold(): option for option in valid}
    if close := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    options = list(by_folded.values())
    return f"Use one of: {', '.join(options[:30])}{', ...' if len(options) > 30 else '.'}"


def one_line(message: object) -> str:
    """Short, and safe for a terminal and for UTF-8."""
    words = " ".join(str(message)[:10_000].split())[:500]
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)
