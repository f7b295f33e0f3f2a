"""Life inside other Python programs. tests/hosted/ covers the library beneath."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import tensorsort as ts


def run_python(code, *wrapper, threads="2"):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    done = subprocess.run(
        [*wrapper, sys.executable, "-c", code],
        capture_output=True,
        text=True,
        timeout=100,
        env=environment | ({"OMP_NUM_THREADS": threads} if threads else {}),
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_import_loads_no_framework_and_no_gpu_library():
    code = """
import sys, tensorsort, tensorsort.cli
tensorsort.sort([2, 1])
print(bool({"torch", "jax", "cupy", "dask"} & set(sys.modules)))
print("tensorsort_cuda" in open("/proc/self/maps").read())
"""
    assert run_python(code) == ["False", "False"]


@pytest.mark.parametrize("parent", ["tensorsort", "torch"])
def test_a_forked_child_sorts_with_threads(parent):
    """The child may be the first to import us."""
    if not find_spec(parent):
        pytest.skip(f"{parent} is not installed")
    code = f"""
import os, signal, numpy as np, {parent}
x = np.random.default_rng(0).random((500, 1000))
{"torch.from_numpy(x).sort()" if parent == "torch" else "tensorsort.sort(x)"}
if os.fork() == 0:
    signal.alarm(30)
    import tensorsort
    print((tensorsort.sort(x) == np.sort(x)).all(), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(code) == ["True"]


@pytest.mark.parametrize("backend", ts.backends())
def test_the_interpreter_exits_while_daemon_threads_work(backend):
    code = f"""
import threading, time, numpy as np, tensorsort as ts
started = threading.Semaphore(0)
def work(length):
    x = np.random.default_rng(0).random((50, length), np.float32)
    while True:
        ts.argsort(x, backend="{backend}")
        started.release()
for length in (20, 1000, 1000):
    threading.Thread(target=work, args=(length,), daemon=True).start()
for _ in range(20):
    started.acquire()
print("leaving")
"""
    for _ in range(3):
        assert run_python(code) == ["leaving"]


def test_a_containers_quota_sets_the_number_of_threads(tmp_path):
    """The quota's files are stand-ins, which only the child process sees."""
    (tmp_path / "cpu").mkdir()
    files = {"cpu.max": "50000 100000", "cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(tmp_path)]
    if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip("this process may not have mounts of its own")
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("there is only one core to begin with")
    code = "import tensorsort; print(tensorsort.get_num_threads())"
    assert run_python(code, *wrapper, threads=None) == ["1"]
    assert run_python(code, *wrapper, threads="3") == ["3"]


def test_many_calls_leave_no_objects_or_memory_behind():
    code = """
import gc, sys, numpy as np, tensorsort as ts
x, ids = np.random.default_rng(0).random((4, 200), np.float32), np.arange(9)
def refused():
    try:
        ts.topk(x, 999)
    except ValueError:
        pass
calls = [
    lambda: ts.argsort(x), lambda: ts.sort_with_indices(x, out=(x.copy(), None)), lambda: ts.topk(x, 3),
    lambda: ts.unique(x, return_counts=True), lambda: ts.sample(x, [0.5] * 4, top_k=[1, 2, 3, 4]),
    lambda: ts.lexsort([x, x]), lambda: ts.group_by(ids, 3), lambda: ts.scan(x), lambda: ts.diag(ids),
    refused,
]
def usage(rounds):
    for _ in range(rounds):
        for call in calls:
            call()
    gc.collect()
    pages = int(open("/proc/self/statm").read().split()[1])
    return np.array([sys.getallocatedblocks(), pages, sys.getrefcount(x)])
before = usage(1000)
print(*usage(10_000) - before)
"""
    objects, pages, references = map(int, run_python(code))
    assert objects < 100
    assert pages < 64
    assert references == 0


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(
    "operation",
    [
        ts.sort,
        ts.argsort,
        ts.sort_keys,
        ts.scan,
        ts.unique,
        ts.filter_logits,
        lambda x: ts.diag_embed(x[0]),
        lambda x: ts.topk(x, 2**20),
        lambda x: ts.kthvalue(x, range(1, 200)),
        lambda x: ts.lexsort([x, x]),
        lambda x: ts.searchsorted(x, x),
        lambda x: ts.sort_pairs(x, x),
    ],
)
def test_a_broadcast_that_needs_impossible_memory_is_refused_at_once(library, operation):
    module = pytest.importorskip(library)
    x = module.broadcast_to(module.asarray(np.float32([1])), (2**21, 2**21))

    with pytest.raises(MemoryError, match="bytes"):
        operation(x)


def test_ctrl_c_stops_a_long_call():
    """The signal comes once the call has begun. A call that ran on would have written all of `out`."""
    code = """
import signal, numpy as np, tensorsort as ts
x = np.random.default_rng(0).random(60_000_000, np.float32)
out = np.full(len(x), -1, np.int32)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.02)
try:
    ts.argsort(x, out=out)
except KeyboardInterrupt:
    print((out == -1).any(), ts.sort([2, 1]).tolist() == [1, 2])
"""
    assert run_python(code) == ["True", "True"]


def test_no_limit_on_the_address_space_ends_the_process():
    """A sort in place may need no new memory at all. With indices, it cannot fit the lowest limits."""
    code = """
import os, resource, numpy as np, tensorsort as ts
x = np.random.default_rng(0).random(2_000_000, np.float32)
x[::5] = -0.0
expected, order = np.sort(x), np.empty(len(x), np.int32)
calls = {"alone": lambda: ts.sort(x, out=x), "indexed": lambda: ts.sort_with_indices(x, out=(x, order))}
for name, call in calls.items():
    for room in range(0, 64 << 20, 1 << 20):
        if os.fork() == 0:
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))
            try:
                call()
            except MemoryError:
                os._exit(3)
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            os._exit(0 if np.array_equal(x, expected) else 1)
        print(f"{name}:{os.waitstatus_to_exitcode(os.wait()[1])}")
"""
    assert set(run_python(code)) - {"alone:3"} == {"alone:0", "indexed:0", "indexed:3"}
