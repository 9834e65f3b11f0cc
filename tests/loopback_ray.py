"""A Ray cluster of two nodes that reaches nothing but loopback."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

# Some of the settings below are not documented. Trace a newer Ray, cut off from the network, before raising this.
VERIFIED_RAY_VERSION = "2.61."

# Each node has a working directory and a temporary directory of its own, as a separate machine would.
_CLUSTER_SCRIPT = """
import os, sys
from ray.cluster_utils import Cluster

cluster, home = Cluster(), os.environ["HOME"]
for name, options in (("head", {"include_dashboard": False, "no_monitor": True}), ("other", {})):
    os.environ["TMPDIR"] = directory = os.path.join(home, name)
    os.mkdir(directory)
    os.chdir(directory)
    cluster.add_node(node_ip_address="127.0.0.1", resources={"TPU": 0}, **options)
os.chdir(home)
print(cluster.address, flush=True)
sys.stdin.read()
"""


@dataclass(frozen=True)
class LoopbackCluster:
    address: str
    environment: dict  # What a driver needs.
    home: Path
    server: psutil.Process

    def list_running_trials(self, node):
        return list((self.home / node).glob("qarr-trial-*"))

    def send_signal(self, node, signal_number, *, workers_only=False):
        """`node` is "head" or "other"."""
        for process in reversed(self.server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                is_worker = "".join(process.cmdline()).startswith("ray::run_payload")
                if Path(process.cwd()) == self.home / node and (is_worker or not workers_only):
                    process.send_signal(signal_number)


@contextmanager
def start_cluster():
    # The directory is not pytest's, because the paths of Ray's sockets must be short.
    with (
        TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as name,
        socket.socket() as unused_socket,
    ):
        home = Path(name).resolve()
        unused_socket.bind(("127.0.0.1", 0))
        # Without a cluster configuration here, a head asks cloud metadata services where it is, usage stats or not.
        (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
        environment = {
            "HOME": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: take 127.0.0.1, and look for no outside route.
            "RAY_USAGE_STATS_ENABLED": "0",
            # A head reports even that they are off.
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{unused_socket.getsockname()[1]}",
            "RAY_AUTH_MODE": "token",
            "RAY_TMPDIR": str(home),
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_worker_niceness": "0",  # By default a busy machine starves them.
            "NO_PROXY": "127.0.0.1",
            "OMP_NUM_THREADS": "1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [sys.executable, "-c", _CLUSTER_SCRIPT], env=os.environ | environment, text=True, **pipes
        ) as run:
            server = psutil.Process(run.pid)
            try:
                address = run.stdout.readline().strip()
                assert address.startswith("127.0.0.1:")
                yield LoopbackCluster(address, environment, home, server)
            finally:
                for process in [*server.children(recursive=True), server]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
