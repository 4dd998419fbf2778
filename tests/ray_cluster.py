"""A real Ray cluster of several nodes, in a network namespace that has nothing but loopback.

By default Ray contacts outside addresses and listens on every interface. So this file, run as a
script, starts it only inside the namespace, and `Sandbox.command` puts evolve in there with it.
"""

import ctypes
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
CLONE_NEWNS = 0x20000


def can_unshare():
    try:
        return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


class Sandbox:
    """The nodes share the folder `shared` with the tests, but have a `private` of their own."""

    def __init__(self, root):
        self.shared, self.private, home = (root / name for name in ("shared", "private", "home"))
        for folder in (self.shared, self.private, home):
            folder.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or it asks for cloud metadata
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | {
            "HOME": str(home),
            "TMPDIR": str(root),
            "RAY_TMPDIR": str(root),
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "CUDA_VISIBLE_DEVICES": "4,5",
        }
        self.process = subprocess.Popen(
            [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "-", sys.executable, __file__],
            env=self.environment,
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.ask("hide", path=str(self.private))

    def ask(self, action, **options):
        print(json.dumps([action, options]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def command(self, *words):
        """In the cluster's network, but with the files that the tests see."""
        inside = ["--target", self.process.pid, "--user", "--net", "--preserve-credentials"]
        return list(map(str, ["nsenter", *inside, *words]))

    def close(self):
        started = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.communicate()


def serve():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray.cluster_utils import Cluster

    cluster, nodes = Cluster(), {}

    def hide(path):
        """From the nodes that are added from now on."""
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        subprocess.run(["mount", "-t", "tmpfs", "none", path], check=True)

    def add(name, **resources):
        if not nodes:
            quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
            quick["worker_niceness"] = 0  # or they would starve on a busy machine
            resources |= {"include_dashboard": False, "_system_config": quick}
        nodes[name] = cluster.add_node(env_vars={"NODE": name}, **resources)
        return cluster.address

    def remove(name):
        cluster.remove_node(nodes[name], allow_graceful=False)

    for action, options in map(json.loads, sys.stdin):
        answer = {"hide": hide, "add": add, "remove": remove}[action](**options)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve()
