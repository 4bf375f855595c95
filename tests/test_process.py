"""The user's process: its limits are respected, and its settings are left as they were."""

import io
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import FlexiBLASController, OpenBLASController, threadpool_info, threadpool_limits

import bayesglm as bg
from bayesglm.compute import allocator, blas, limits, threads
from bayesglm.compute.progress import bar_options
from tests.simulate import simulate

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="The limits are those of Linux.")
DATA = simulate("gaussian", "identity")[0]


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 10**10},
        {"draws": 10**400},
        {"chains": 10**9},
        {"chains": 5000, "draws": 1},
        {"chains": 200, "draws": 10**5},
    ],
)
def test_draws_beyond_patience_are_refused(options):
    for model in (bg.Model("y ~ x", DATA), bg.LDA("g ~ x", DATA)):
        with pytest.raises(bg.InputError, match=r"(draws|chains)=.* at most .*fewer draws"):
            model.fit(**options)


def test_simulations_beyond_memory_are_refused():
    with pytest.raises(bg.InputError, match="at most"):
        bg.Model("y ~ x", DATA).prior_predictive(draws=10**11)
    with pytest.raises(bg.InputError, match="GB of memory"):
        bg.LDA("g ~ x", DATA).fit(seed=1).sample(10**12)


VERSION_2 = {
    "membership": "0::/job/step",
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
    "job/memory.max": "500000000",
    "job/memory.current": "400000000",
    "job/memory.stat": "anon 1\ninactive_file 50000000",
    "job/cpu.max": "50000 100000",
}
VERSION_1 = {  # In a container the group's own folder is mounted as the root.
    "membership": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a",
    "memory/memory.limit_in_bytes": "500000000",
    "memory/memory.usage_in_bytes": "400000000",
    "memory/memory.stat": "total_inactive_file 50000000",
    "cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_control_groups_limit_memory_and_cores(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    assert (limits.free_memory(), limits.usable_cores()) == (150_000_000, 1)
    with pytest.raises(bg.InputError, match="GB is free"):
        bg.Model("y ~ x", DATA).fit(draws=10**6)


@linux_only
def test_ulimit_limits_memory_and_cores():
    script = """
import resource, psutil
from bayesglm.compute import limits
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 3 * 10**8, -1))
print(round(limits.free_memory() / 1e8), limits.usable_cores())"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "3 1\n"


def test_work_goes_on_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setenv("BAYESGLM_THREADS", "4")
    with threads.numerics():
        assert list(threads.parallel_map(abs, [-1, -2])) == [1, 2]


def names_of_workers():
    return set(threads.parallel_map(lambda _: threading.current_thread().name.partition("_")[0], range(8)))


def test_no_thread_outlives_a_call(monkeypatch):
    monkeypatch.setenv("BAYESGLM_THREADS", "3")
    before = set(threading.enumerate())
    with threads.numerics():
        assert names_of_workers() == {"bayesglm"}
    with pytest.raises(ZeroDivisionError), threads.numerics():
        list(threads.parallel_map(lambda k: 1 / k, range(8)))
    bg.Model("y ~ x", DATA).fit(seed=1).predict()
    assert set(threading.enumerate()) <= before


@linux_only
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_fork_beside_another_threads_call_starts_afresh(monkeypatch):
    def in_the_child():
        assert threadpool_info() == before
        with threads.numerics():
            assert names_of_workers() == {"bayesglm"}
        assert threading.active_count() == 1

    monkeypatch.setenv("BAYESGLM_THREADS", "2")
    with threadpool_limits(2):
        before = threadpool_info()
        OpenBLASController.clear_controlling_thread()
        call, child = threads.numerics(), multiprocessing.get_context("fork").Process(target=in_the_child, daemon=True)
        with ThreadPoolExecutor(1) as other:
            other.submit(call.__enter__).result()
            other.submit(names_of_workers).result()
            with threads._shared._lock:
                child.start()
            child.join(60)
            other.submit(call.__exit__, None, None, None).result()
    assert child.exitcode == 0


@pytest.mark.parametrize(("setting", "count"), [("1", 1), ("3,1", 3), ("99", 8), ("", 8), ("0", 8), ("auto", 8)])
def test_openmps_limit_is_ours(setting, count, monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda _: 8)
    monkeypatch.delitem(sys.modules, "distributed.nanny", raising=False)
    monkeypatch.delenv("BAYESGLM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.thread_count() == count
    monkeypatch.setenv("BAYESGLM_THREADS", "5")
    assert threads.thread_count() == 5


def test_the_limit_that_a_local_cluster_leaves_behind_is_not_ours(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda _: 8)
    monkeypatch.setattr(threads, "OPENMP_AT_IMPORT", "4")
    monkeypatch.setitem(sys.modules, "distributed.nanny", object())
    monkeypatch.delenv("BAYESGLM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count() == 4


def halved(x):
    return x / 2


@pytest.mark.parametrize("fault", ["no folder", "full disk"])
def test_a_kernel_runs_where_its_cache_cannot_be_written(fault, monkeypatch, tmp_path):
    from numba.core import caching, config

    from bayesglm.compute.compiling import compiled

    def refuse(*_):
        raise OSError(fault)

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert compiled(halved)(3.0) == 1.5
    assert list(tmp_path.rglob("*.nbi"))
    if fault == "no folder":
        monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    else:
        monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    assert compiled(halved)(5) == 2.5


@linux_only
@pytest.mark.skipif("MALLOC_TRIM_THRESHOLD_" in os.environ, reason="The allocator may be frozen already.")
def test_the_allocator_is_left_alone_after_a_local_cluster(monkeypatch):
    calls = []
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as a LocalCluster does, for its workers to inherit
    monkeypatch.setattr(allocator, "_set_thresholds", lambda *thresholds: calls.append(thresholds))
    monkeypatch.setattr(allocator, "_frozen_thresholds", allocator._frozen_thresholds.__wrapped__)
    bg.Model("y ~ x", DATA)
    assert not calls


class LikeMKL(threading.local):
    internal_api, threads = "mkl", 8

    def get_num_threads(self):
        return self.threads

    def set_num_threads(self, threads):
        self.threads = threads


def test_a_blas_that_is_set_by_thread_is_limited_in_the_pool(monkeypatch):
    library = LikeMKL()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    monkeypatch.setenv("BAYESGLM_THREADS", "2")
    with threads.numerics():
        assert {library.threads, *threads.parallel_map(lambda _: library.threads, range(8))} == {1}
    assert library.threads == 8


def test_flexiblas_is_limited_and_restored(monkeypatch):
    settings = [8]
    library = object.__new__(FlexiBLASController)  # threadpoolctl's own class, over a stand-in for the C library
    library.dynlib = SimpleNamespace(
        flexiblas_get_num_threads=lambda: settings[-1], flexiblas_set_num_threads=settings.append
    )
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    bg.Model("y ~ x", DATA)
    assert settings == [8, 1, 8]


def test_blas_is_restored_when_the_last_to_finish_is_not_the_first_to_start():
    with threadpool_limits(2):
        before = threadpool_info()
        first, second = threads.numerics(), threads.numerics()
        with ThreadPoolExecutor(1) as other:
            first.__enter__()
            other.submit(second.__enter__).result()
            first.__exit__(None, None, None)
            other.submit(second.__exit__, None, None, None).result()
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("traits", "shown"),
    [({}, False), ({"isatty": lambda _: True}, True), ({"__module__": "ipykernel.iostream"}, True)],
    ids=["file", "terminal", "notebook"],
)
def test_a_bar_appears_by_default_only_where_it_is_watched(traits, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), traits)())
    assert bar_options("draws")["disable"] is not shown
