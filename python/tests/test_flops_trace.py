"""Traced flops, against the textbook formulas. These need only NumPy and SciPy, of any build."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from math import log2

import numpy as np
import pytest
import scipy.linalg as sl
from scipy.linalg import blas, lapack

import rankwise as rw

M, N, K = 30, 20, 7
RANDOM = np.random.default_rng(16)
NUMPY_2 = np.lib.NumpyVersion(np.__version__) >= "2.0.0"


@pytest.fixture(scope="module")
def counter():
    return rw.FlopCounter(backend="trace")


def flops_of(counter, work):
    before = counter.count
    with counter:
        work()
    return counter.count - before


def random(dtype, *shape):
    values = RANDOM.random(shape) + 0.5
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.random(shape)
    return values.astype(dtype)


def definite(dtype, n=N):
    a = random(dtype, n, n)
    return a @ a.conj().T + n * np.eye(n, dtype=dtype)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_the_standard_kernels_in_a_fresh_process(run_job, threads):
    """NumPy's FFT and SciPy are imported only once the counter runs."""
    job = run_job(
        """
        import json, sys
        import rankwise as rw
        with rw.FlopCounter(backend="trace") as counter:
            import numpy as np
            assert "scipy" not in sys.modules
            import scipy.linalg as sl
            n = 400
            a, b = np.random.default_rng(0).random((2, n, n))
            s, x, y = a @ a.T + np.eye(n), a.ravel(), b.ravel()
            kernels = {
                "product": lambda: a @ b,
                "dot": lambda: np.dot(a, b),
                "axpy": lambda: 2.5 * x + y,
                "daxpy": lambda: sl.blas.daxpy(x, y.copy(), a=2.5),
                "sum": a.sum,
                "stencil": lambda: 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2]),
                "solve": lambda: np.linalg.solve(a, x[:n]),
                "scipy solve": lambda: sl.solve(a, x[:n]),
                "cholesky": lambda: np.linalg.cholesky(s),
                "scipy cholesky": lambda: sl.cholesky(s),
                "fft": lambda: np.fft.fft(x.astype(complex)),
                "rfft": lambda: np.fft.rfft(x),
            }
            counts = {}
            for name, kernel in kernels.items():
                before = counter.count
                kernel()
                counts[name] = counter.count - before
        print(json.dumps(counts))
        """,
        None,
        env={"OPENBLAS_NUM_THREADS": threads},
    )
    assert job.status == 0, job.stderr
    n = 400
    solve, fft = 2 / 3 * n**3 + 2 * n**2, 5 * n**2 * log2(n**2) * NUMPY_2
    expected = (
        dict.fromkeys(["product", "dot"], 2 * n**3)
        | dict.fromkeys(["axpy", "daxpy"], 2 * n**2)
        | {"sum": n**2, "stencil": 4 * (n - 2) ** 2, "fft": fft, "rfft": fft / 2}
        | dict.fromkeys(["solve", "scipy solve"], solve)
        | dict.fromkeys(["cholesky", "scipy cholesky"], n**3 / 3)
    )
    assert json.loads(job.stdout) == pytest.approx(expected, rel=0.001)


@pytest.mark.parametrize("dtype", "efdgFDG")
def test_elementwise_work_follows_the_convention(counter, dtype):
    a, b = random(dtype, 2, M, N)
    weights = {np.add: 2, np.subtract: 2, np.multiply: 6, np.divide: 11, np.power: 2}
    for ufunc, complex_weight in weights.items():
        weight = complex_weight if dtype.isupper() else 1
        assert flops_of(counter, lambda f=ufunc: f(a, b[0])) == weight * M * N, ufunc
    parts = 2 if dtype.isupper() else 1
    for ufunc in (np.sqrt, np.exp, np.sin):
        assert flops_of(counter, lambda f=ufunc: f(a.T[::2])) == parts * M * N // 2, ufunc
    assert flops_of(counter, lambda: abs(a)) == 4 * M * N * dtype.isupper()
    assert flops_of(counter, lambda: (-a, a == b, a.real.max(), a.copy(), np.arange(9) * 2)) == 0
    mask = RANDOM.random((M, N)) < 0.5
    assert flops_of(counter, lambda: np.add(a, b, out=b, where=mask)) == parts * mask.sum()


def test_reductions_count_each_element_once(counter):
    a = random("d", 1000, 300)
    for reduce in (np.sum, np.cumsum, lambda a, axis: np.multiply.reduce(a / a, axis)):
        divisions = 0 if reduce in (np.sum, np.cumsum) else a.size
        for axis in (None, 0, 1):
            count = flops_of(counter, lambda: reduce(a, axis)) - divisions  # noqa: B023
            assert a.size - 1000 <= count <= a.size


@pytest.mark.parametrize("dtype", "efdgFD")
def test_products_count_the_same_with_and_without_blas(counter, dtype):
    a, b, stack = random(dtype, M, K), random(dtype, K, N), random(dtype, 5, M, K)
    term = 8 if dtype.isupper() else 2
    for work, terms in [
        (lambda: a @ b, M * N * K),
        (lambda: a[::2, ::-1] @ b[:, ::2], M * N * K // 4),
        (lambda: stack @ b, 5 * M * N * K),
        (lambda: a @ b[:, 0], M * K),
        (lambda: a[0] @ a[0], K),
        (lambda: a @ a.T, M * (M + 1) // 2 * K),
        (lambda: a[:0] @ b, 0),
    ]:
        assert flops_of(counter, work) == term * terms
    if dtype in "fdFD":
        for work in (a.dot, lambda b: np.einsum("ij,jk", a, b, optimize=True)):
            assert flops_of(counter, lambda f=work: f(b)) == term * M * N * K
        assert flops_of(counter, lambda: np.vdot(a, a)) == term * M * K


@pytest.mark.skipif(not NUMPY_2, reason="numpy.fft has no ufuncs before NumPy 2")
@pytest.mark.parametrize("n", [1, 2, 64, 99])
def test_ffts_count_by_the_length_transformed(counter, n):
    real, fft = random("d", K, 70), 5 * n * log2(n) * K
    # NumPy scales inverse transforms inside the loop, but works out the factor with a ufunc.
    for transform, signal, flops in [
        (np.fft.fft, real.astype("D"), fft),
        (np.fft.ifft, real.astype("F"), fft),
        (np.fft.rfft, real, fft / 2),
        (np.fft.irfft, real.astype("D"), fft / 2),
    ]:
        count = flops_of(counter, lambda f=transform, x=signal: f(x, n))
        assert count == pytest.approx(flops, abs=2)


def routine_cases(dtype):
    """(routine, arguments, keywords, real flops). M > N > K, so a wrong argument shows."""
    a, square, s = random(dtype, M, N), random(dtype, N, N), definite(dtype)
    b, x, y, band = random(dtype, N, K), random(dtype, N), random(dtype, M), random(dtype, 8, N)
    sy, he, un = ("sy", "he", "un") if dtype.isupper() else ("sy", "sy", "or")
    lu, pivots = sl.lu_factor(square)
    (qr, tau), _ = sl.qr(a, mode="raw")
    definite_band = np.array([np.full(N, 0.1), np.full(N, 0.1), np.full(N, 9)], dtype)
    qr_flops, singular = 2 * M * N**2 - 2 * N**3 / 3, 4 * M * N**2 - 4 * N**3 / 3
    thin_svd, full_svd = 14 * M * N**2 + 8 * N**3, 4 * M**2 * N + 8 * M * N**2 + 9 * N**3
    return [
        ("axpy", (x, x.copy()), {}, 2 * N),
        ("dotc" if dtype.isupper() else "dot", (x, x), {}, 2 * N),
        ("gemv", (1, a, x), {}, 2 * M * N),
        ("gbmv", (M, N, 3, 4, 1, band, x), {}, 2 * N * 8),
        (f"{he}mv", (1, s, x), {}, 2 * N**2),
        ("trmv", (square, x), {}, N**2),
        ("tbmv", (7, band, x), {}, N * 15),
        ("gerc" if dtype.isupper() else "ger", (1, y, x), {}, 2 * M * N),
        ("gemm", (1, a, b), {}, 2 * M * N * K),
        (f"{sy}mm", (1, s, b), {}, 2 * N**2 * K),
        (f"{he}mm", (1, s, a), {"side": 1}, 2 * N**2 * M),
        (f"{he}rk", (1, b), {}, N * (N + 1) * K),
        (f"{sy}r2k", (1, b, b), {}, 2 * N * (N + 1) * K),
        ("trsm", (1, s, b), {}, N**2 * K),
        ("trmm", (1, s, a), {"side": 1}, N**2 * M),
        ("getrf", (a,), {}, M * N**2 - N**3 / 3),
        ("getrs", (lu, pivots, b), {}, 2 * N**2 * K),
        ("gesv", (square, b), {}, 2 * N**3 / 3 + 2 * N**2 * K),
        ("getri", (lu, pivots), {}, 4 * N**3 / 3),
        ("potrf", (s,), {}, N**3 / 3),
        ("potrs", (s, b), {}, 2 * N**2 * K),
        ("posv", (s, b), {}, N**3 / 3 + 2 * N**2 * K),
        ("potri", (s,), {}, 2 * N**3 / 3),
        (f"{he}trf", (s,), {}, N**3 / 3),
        (f"{he}sv", (s, b), {}, N**3 / 3 + 2 * N**2 * K),
        ("trtri", (s,), {}, N**3 / 3),
        ("trtrs", (s, b), {}, N**2 * K),
        ("gbsv", (2, 3, band, b), {}, 2 * N * 2 * 5 + 2 * N * 7 * K),
        ("pbsv", (definite_band, b), {}, N * 2 * 5 + 4 * N * 2 * K),
        ("gtsv", (x[1:], 9 * x, x[1:], b), {}, 3 * N + 5 * N * K),
        ("pttrs", (x.real, x[1:], b), {}, 5 * N * K),
        ("geqrf", (a,), {}, qr_flops),
        ("geqp3", (a,), {}, qr_flops),
        (f"{un}gqr", (qr, tau), {}, qr_flops),
        (f"{un}mqr", ("L", "N", qr, tau, a[:, :K], 999), {}, 4 * M * K * N - 2 * K * N**2),
        ("gels", (a, a[:, :K]), {}, qr_flops + 4 * M * N * K - N**2 * K),
        ("gehrd", (square,), {}, 10 * N**3 / 3),
        (f"{he}ev", (s,), {}, 9 * N**3),
        (f"{he}evd", (s,), {"compute_v": 0}, 4 * N**3 / 3),
        (f"{he}evx", (s,), {}, 9 * N**3),
        (f"{he}evr", (s,), {}, 9 * N**3),
        (f"{he}gvd", (s, s), {}, 14 * N**3),
        ("geev", (square,), {"compute_vl": 0}, 25 * N**3),
        ("geev", (square,), {"compute_vl": 0, "compute_vr": 0}, 10 * N**3),
        ("gees", (lambda *_: 0, square), {}, 25 * N**3),
        ("ggev", (square, s), {}, 46 * N**3),
        ("gesdd", (a,), {"compute_uv": 0}, singular),
        ("gesdd", (a,), {"full_matrices": 0}, thin_svd),
        ("gesvd", (a,), {}, full_svd),
        ("gelss", (a, a[:, :K]), {}, singular + 4 * M * N * K),
    ]


def routine(name, dtype):
    name = {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype] + name
    return getattr(blas, name, None) or getattr(lapack, name)


@pytest.mark.parametrize("dtype", "fdFD")
def test_blas_and_lapack_follow_their_formulas(counter, dtype):
    for name, arguments, keywords, flops in routine_cases(dtype):
        count = flops_of(counter, lambda: routine(name, dtype)(*arguments, **keywords))  # noqa: B023
        assert count == pytest.approx(flops * (4 if dtype.isupper() else 1), abs=1), name


@pytest.mark.parametrize("dtype", "dD")
def test_asking_for_the_size_of_a_workspace_costs_nothing(counter, dtype):
    he = "he" if dtype.isupper() else "sy"
    queries = dict.fromkeys(["getri", "geev", "gehrd"], (N,))
    queries |= {f"{he}{name}": (N,) for name in ("trf", "sv", "evd", "evx", "evr")}
    queries |= dict.fromkeys(["geqrf", "gesdd", "gesvd"], (M, N))
    queries |= dict.fromkeys(["gels", "gelsd", "gelss"], (M, N, K))
    for name, sizes in queries.items():
        assert flops_of(counter, lambda: routine(f"{name}_lwork", dtype)(*sizes)) == 0, name  # noqa: B023
    square, scale = random(dtype, N, N), 4 if dtype.isupper() else 1
    assert flops_of(counter, lambda: sl.schur(square, check_finite=False)) == scale * 25 * N**3
    assert flops_of(counter, lambda: np.linalg.eig(square)) == scale * 25 * N**3


def test_nothing_stays_hooked_and_results_are_bit_for_bit_the_same(run_job):
    job = run_job(
        """
        import ctypes, os, pickle, sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, numpy.fft, scipy.linalg as sl
        import rankwise as rw

        a = np.random.default_rng(1).random((60, 60))
        z = (a + 1j * a.T).astype("F")

        def results(_=None):
            return pickle.dumps([
                np.exp(a) / a, a.sum(0), z @ z, z[0].dot(z[1]), a[0].dot(a[1]), np.fft.fft2(z),
                np.linalg.svd(a), sl.eigh(a), sl.eigh(z), sl.expm(a), sl.blas.zdotc(z[0], z[1]),
                sl.blas.drot(a[0], a[1], 0.6, 0.8), sl.blas.snrm2(a[0]),
            ])

        def pointers_to_the_core():
            maps = [line.split() for line in open("/proc/self/maps")]
            spans = [([int(x, 16) for x in m[0].split("-")], m[1], m[-1]) for m in maps]
            (low, high), = (s for s, mode, path in spans if "librankwise" in path and "x" in mode)
            words = np.concatenate([
                np.frombuffer(ctypes.string_at(start, end - start), np.uint64)
                for (start, end), mode, path in spans
                if mode in ("r--p", "rw-p") and ("/numpy/" in path or "/scipy/" in path)
            ])
            return np.count_nonzero((low <= words) & (words < high)), sorted(
                (mode, path) for _, mode, path in spans if "/numpy/" in path or "/scipy/" in path
            )

        rw.FlopCounter(event="page-faults")
        plain, finders, before = results(), list(sys.meta_path), pointers_to_the_core()
        for _ in range(2):
            first, second = rw.FlopCounter(backend="trace"), rw.FlopCounter(backend="trace")
            assert pointers_to_the_core()[0] > before[0] + 100
            del first
            with second, ThreadPoolExecutor(3) as pool:
                assert set(pool.map(results, range(6))) == {plain}
            assert second.count > 10**7
            if (child := os.fork()) == 0:
                import scipy.optimize
                del second
                os._exit(results() != plain)
            assert os.waitpid(child, 0)[1] == 0
            del second
            assert (pointers_to_the_core(), sys.meta_path) == (before, finders)
            import scipy.optimize
            before = pointers_to_the_core()
        """,
        None,
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    assert job.status == 0, job.stderr


def test_a_hook_that_fails_its_check_is_left_out_and_named(run_job):
    job = run_job(
        """
        import numpy as np
        import rankwise as rw
        from rankwise._flops import module_hooks

        # As in a NumPy that has cached one loop, and has a LAPACK of its own inside.
        swap, redirect = module_hooks._swap, module_hooks.ModuleHooks._redirect
        module_hooks._swap = lambda u, t, old, new: swap(u, t, old, old if u is np.cbrt else new)
        module_hooks.ModuleHooks._redirect = lambda self: "linalg" in self._name or redirect(self)
        with rw.FlopCounter(backend="trace") as counter:
            np.cbrt(np.ones(100)) + 1
            np.linalg.inv(np.eye(10))
        print(counter.count)
        print(counter.report())
        """,
        None,
    )
    count, *_, note = job.stdout.splitlines()
    assert count == "100", job
    assert "failed their check: BLAS and LAPACK in numpy.linalg._umath_linalg, cbrt of" in note


def test_floating_point_warnings_are_unchanged(counter):
    with counter, np.errstate(all="raise"):
        np.fft.irfft(np.ones(1, "D"), 1)
        np.ones((0, 3)) @ np.ones((3, 0))
        for _ in range(1000):
            np.ones(3) * np.ones(3).dot(np.ones(3))
        with pytest.raises(FloatingPointError):
            np.ones(3) / 0


@pytest.mark.parametrize(("scope", "expected"), [("process", 1000 + 50 * 300), ("thread", 1000)])
def test_which_threads_are_traced(scope, expected):
    with rw.FlopCounter(backend="trace", scope=scope) as counter:
        np.ones(1000) + 1
        for _ in range(50):  # threads that end, whose accounts pass to the next
            with ThreadPoolExecutor(1) as pool:
                pool.submit(np.add, np.ones(300), 1).result()
    np.ones(1000) + 1
    assert (counter.count, counter.source) == (expected, "traced")


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


@pytest.mark.ranks(1)
@pytest.mark.parametrize("size", [10_000, 5_000_000])
def test_coverage_is_the_share_of_cpu_time_in_counted_calls(rw_comm, size):
    values = np.ones(size)
    with rw.FlopCounter(backend="trace", scope="thread") as counter:
        began = time.thread_time()
        for _ in range(5_000_000 // size):
            np.sin(values, out=values)
        spin(3 * (time.thread_time() - began))
        time.sleep(0.05)
    report = counter.report(rw_comm)
    assert 0.15 < report.coverage < 0.35
    assert f"took {int(100 * report.coverage)}% of the CPU time" in str(report)
    assert "traced, not measured" in report._repr_html_()
    assert report.to_dict()["coverage"] == report.coverage


@pytest.mark.ranks(1, 3)
def test_declared_counts_come_before_traced_ones_unless_a_trace_was_asked_for(rw_comm):
    default, asked = rw.FlopCounter(), rw.FlopCounter(backend="trace")
    with default, asked:
        np.ones(1000) * 2
        asked.add(7)
    report = asked.report(rw_comm)
    assert (report.source, round(report.sum.gflop * 1e9)) == ("traced", 1000 * rw_comm.size)
    assert "declared 7e-09" in str(report) or rw_comm.size > 1
    if default.reason is None:
        pytest.skip("this machine measures flops")
    assert (default.source, default.count) == ("traced", 1000)
    if rw_comm.rank == 0:
        default.add(5)
        assert (default.source, default.count) == ("declared", 5)
    if rw_comm.size > 1:
        report = default.report(rw_comm)
        assert report.source == "traced" and "rank 0 declared flops and rank 1 did" in str(report)
    default.add(0)
    report = default.report(rw_comm)
    assert (report.source, report.sum.gflop, report.coverage) == ("declared", 5e-9, None)


def test_a_trace_has_no_events():
    with pytest.raises(ValueError, match="counts flops only"):
        rw.FlopCounter(backend="trace", event="page-faults")
