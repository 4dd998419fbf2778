"""Joining a running cluster. Left to itself, Ray would retry a bad address for minutes."""

import importlib.util
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil

from ...errors import InputError, one_line

ANSWER_SECONDS = 5
# A gRPC server answers the preface of HTTP/2 with a SETTINGS frame (RFC 9113, section 3.4).
_PREFACE, _SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_ELSE = "To train on this machine alone, give --ray off."


def _check_answers(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), ANSWER_SECONDS) as peer:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return
            peer.sendall(_PREFACE)
            if peer.recv(9)[3:4] == _SETTINGS:
                return
        problem = "something else does, perhaps its dashboard"
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise InputError(
        f"No Ray cluster answers at {address} ({problem}). Give the address that "
        f"'ray start --head' has printed; 'ray status' shows whether it is up. {_ELSE}"
    )


def _check_is_node(address: str) -> None:
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        known = "HOST:PORT" if address == "auto" else address
        raise InputError(
            "This machine is no node of a Ray cluster. Run evolve on one that is, or join with: "
            f"ray start --address {known} --num-cpus 0 --num-gpus 0\n{_ELSE}"
        )


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A program that has called ray.init itself keeps that connection."""
    if not importlib.util.find_spec("ray"):
        raise InputError(
            f"ray is {address}, but Ray is not installed. "
            f"Install it with: pip install 'evolve-hpo[ray]'\n{_ELSE}"
        )
    import ray

    if ray.is_initialized():
        yield
        return
    if address == "auto" and (named := os.environ.get("RAY_ADDRESS", "auto") or "auto") != "auto":
        if "://" in named or not named.rpartition(":")[2].isdecimal():  # "local" would start one
            raise InputError(f"ray is auto, but RAY_ADDRESS is {named!r}. Make it HOST:PORT.")
        address = named
    if address != "auto":
        _check_answers(address)
    _check_is_node(address)
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            cause = one_line(error.__cause__ or error)
            raise InputError(f"Ray cannot connect to {address}: {cause}\n{_ELSE}") from None
        finally:
            if threading.current_thread() is threading.main_thread():
                with suppress(TypeError):  # one that was not set from Python
                    signal.signal(signal.SIGTERM, handler)  # Ray has put its own there
        yield
