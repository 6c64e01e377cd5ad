"""Nothing is sent anywhere, and nothing is left in the user's home."""

import os
import shutil
import subprocess
import sys

import pytest

NO_NETWORK = ["unshare", "--map-root-user", "--net"]
SEGMENT = "import firstspike as fs, numpy as np; image = np.random.default_rng(0).random((64, 64))\n"

FORKED = f"""{SEGMENT}
import os, sys
fs.segment(image)
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
fs.segment(image)  # and the child ends through the interpreter's ordinary exit
"""

# The workers start before firstspike is imported here, so they inherit no setting of ours.
ON_A_CLUSTER = f"""
import fcntl, socket, struct
import dask.array as da, distributed
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS: loopback up
with distributed.Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
    {SEGMENT}
    fs.segment(da.from_array(image)).compute()
    assert all(client.run(lambda: "onnxruntime" in __import__("sys").modules).values())
"""


def test_telemetry_is_off_before_the_runtime_can_load():
    script = "import firstspike, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules)"
    bare = os.environ | {"ORT_DISABLE_TELEMETRY": ""}
    setting, *loaded = subprocess.check_output([sys.executable, "-c", script], env=bare, text=True).split()
    assert (setting, "onnxruntime" in loaded) == ("1", False)


@pytest.mark.parametrize("script", [FORKED, ON_A_CLUSTER], ids=["forked", "on a cluster"])
def test_a_fresh_home_stays_empty(tmp_path, script):
    if not shutil.which("unshare") or subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, so that a failure could send nothing")
    if script is ON_A_CLUSTER:
        pytest.importorskip("distributed")
    # The runtime is also silent where it sees the variables of a CI service.
    kept = {
        name: os.environ[name] for name in ("PATH", "PYTHONPATH", "NUMBA_CACHE_DIR") if name in os.environ
    }
    done = subprocess.run(
        [*NO_NETWORK, sys.executable, "-c", script],
        env=kept | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
