"""The hooks of one extension module of NumPy or SciPy, each proved on a known case."""

import base64
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from rankwise import _native
from rankwise._runtime import core, errors

_WITH_UFUNCS = ("_multiarray_umath", "_pocketfft_umath")
_MATRIX = np.array([[4.0, 1.0, 0.0], [2.0, 5.0, 1.0], [0.0, 3.0, 6.0]])

# The core proves its hooks on each BLAS library. These calls, with their flops, prove that a module
# really goes through them, as one with a BLAS of its own inside would not.
_KNOWN_CALLS: dict[str, tuple[Callable[[ModuleType], object], int]] = {
    "_multiarray_umath": (lambda _: _MATRIX.dot(_MATRIX)[0].dot(_MATRIX[1]), 54 + 6),
    "_umath_linalg": (lambda module: module.solve1(_MATRIX, _MATRIX[0]), 18 + 18),
    "_fblas": (lambda module: module.dgemm(2.0, _MATRIX, _MATRIX), 54),
    "_flapack": (lambda module: module.dgetrf(_MATRIX)[0], 18),
}


class _Loop(NamedTuple):
    ufunc: np.ufunc
    type_numbers: bytes
    original: int
    hook: int

    def install(self) -> bool:
        return _swap(self.ufunc, self.type_numbers, self.original, self.hook) in self[2:]

    def remove(self) -> None:
        _swap(self.ufunc, self.type_numbers, self.hook, self.original)


class ModuleHooks:
    """Made with nothing hooked. Only hooks that passed their check are ever installed."""

    def __init__(self, module: ModuleType, path: str) -> None:
        self._name = module.__name__
        self._library = {"library": base64.b64encode(os.fsencode(path)).decode()}
        self._loops: list[_Loop] = []
        failed: list[str] = []
        short_name = self._name.rpartition(".")[2]
        with np.errstate(all="ignore"):
            self._has_blas = self._check_blas(module, _KNOWN_CALLS.get(short_name))
            if short_name in _WITH_UFUNCS:
                failed += self._check_loops(module)
        if not self._has_blas:
            failed.append(f"BLAS and LAPACK in {self._name}")
        passed = len(self._loops) + (self._has_blas and short_name in _KNOWN_CALLS)
        core.call("rw_trace_checked", {"passed": passed, "failed": failed})

    def install(self) -> None:
        # These fail only if something else has put its own function there since the check.
        failed = [loop.ufunc.__name__ for loop in self._loops if not loop.install()]
        if self._has_blas and not self._redirect():
            failed.append(f"BLAS and LAPACK in {self._name}")
        if failed:
            core.call("rw_trace_checked", {"failed": failed})

    def remove(self) -> None:
        for loop in self._loops:
            loop.remove()
        self._restore()

    def _redirect(self) -> bool:
        try:
            core.call("rw_trace_redirect", self._library)
        except errors.Error:
            return False
        return True

    def _restore(self) -> None:
        core.call("rw_trace_restore", self._library)

    def _check_blas(
        self, module: ModuleType, known: tuple[Callable[[ModuleType], object], int] | None
    ) -> bool:
        call, flops = known or (lambda _: 0, 0)
        return _passes(lambda: call(module), flops, self._redirect, self._restore)

    def _check_loops(self, module: ModuleType) -> list[str]:
        """Keep the loops whose hooks pass, and name the others."""
        ufuncs = dict.fromkeys(u for u in vars(module).values() if isinstance(u, np.ufunc))
        loops = [
            (ufunc, types, _swap(ufunc, _type_numbers(types), 0, 0))
            for ufunc in ufuncs
            for types in dict.fromkeys(ufunc.types)
            if types[-1] in np.typecodes["AllFloat"]
        ]
        described = [{"ufunc": u.__name__, "types": t, "original": at} for u, t, at in loops]
        hooks = core.call("rw_trace_loops", {"loops": described}).value
        failed = []
        for (ufunc, types, original), hook in zip(loops, hooks, strict=True):
            if hook is None:
                continue
            loop = _Loop(ufunc, _type_numbers(types), original, hook["address"])
            case = _known_case(ufunc, types, hook["shapes"])
            if original and loop.hook and _passes(case, hook["flops"], loop.install, loop.remove):
                self._loops.append(loop)
            else:
                failed.append(f"{ufunc.__name__} of {np.dtype(types[0])}")
        return failed


def _swap(ufunc: np.ufunc, type_numbers: bytes, old: int, new: int) -> int:
    home = "numpy._core" if "numpy._core._multiarray_umath" in sys.modules else "numpy.core"
    api = sys.modules[f"{home}._multiarray_umath"]._UFUNC_API
    return _native.swap_loop(api, ufunc, type_numbers, old, new)


def _type_numbers(types: str) -> bytes:
    return bytes(np.dtype(code).num for code in types.replace("->", ""))


def _known_case(ufunc: np.ufunc, types: str, shapes: list[list[int]]) -> Callable[[], object]:
    codes = types.replace("->", "")
    *inputs, out = (np.full(shape, 0.75, code) for shape, code in zip(shapes, codes, strict=True))
    return lambda: ufunc(*inputs, out=np.zeros_like(out))


def _passes(
    case: Callable[[], Any], flops: int, install: Callable[[], bool], remove: Callable[[], None]
) -> bool:
    """Whether a case gives the same result with a hook as without, and the right count."""
    try:
        _divert(True)
        plain = repr(np.asarray(case()).tolist())
        if not install():
            return False
        _divert(True)
        return repr(np.asarray(case()).tolist()) == plain and _divert(False) == flops
    except (TypeError, ValueError, AttributeError):  # a release whose private calls have changed
        return False
    finally:
        _divert(False)
        remove()


def _divert(on: bool) -> int:
    """Keep this thread's calls from running counters; gives the flops kept since the last call."""
    return int(core.call("rw_trace_divert", {"on": on}).value)
