"""Keeps NumPy and SciPy hooked for as long as a counter or a profile needs it."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

from rankwise._flops.module_hooks import ModuleHooks

_PACKAGES = ("numpy.", "scipy.")

_lock = threading.RLock()  # the garbage collector may release a hold at any point
_holds: set[object] = set()
_checked: dict[str, ModuleHooks] = {}  # by the module's path
_installed: dict[str, ModuleHooks] = {}


def hold() -> Callable[[], None]:
    """Hook all modules, and those imported later, until the function returned is called."""
    token = object()
    with _lock:
        _holds.add(token)
        try:
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(0, _Finder)
            for name, module in sys.modules.copy().items():
                if name.startswith(_PACKAGES) and isinstance(module, ModuleType):
                    _hook(module)
        except BaseException:
            _release(token)
            raise
    return functools.partial(_release, token)


def _release(token: object) -> None:
    with _lock:
        _holds.discard(token)
        if not _holds:
            _stop_watching_imports()
            while _installed:
                _installed.popitem()[1].remove()


def _hook(module: ModuleType) -> None:
    loader = vars(module).get("__loader__")
    if not isinstance(loader, ExtensionFileLoader) or loader.path in _installed:
        return
    if loader.path not in _checked:
        _checked[loader.path] = ModuleHooks(module, loader.path)
    _installed[loader.path] = _checked[loader.path]
    _installed[loader.path].install()


def _stop_watching_imports() -> None:
    # A new list, because an import on another thread may be going through the old one.
    sys.meta_path = [finder for finder in sys.meta_path if finder is not _Finder]


class _Finder:
    """Has each extension module of the packages hooked as soon as it has been imported."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES):
            return None
        others = (finder for finder in sys.meta_path if finder is not _Finder)
        specs = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and type(spec.loader) is ExtensionFileLoader:
            spec.loader = _Loader(spec.loader.name, spec.loader.path)
        return spec


class _Loader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.__loader__ = ExtensionFileLoader(self.name, self.path)
        if module.__spec__:
            module.__spec__.loader = module.__loader__
        with _lock:
            if _holds:
                _holds.add(module)  # in case the last counter is collected meanwhile
                try:
                    _hook(module)
                finally:
                    _release(module)


def _forget_after_fork() -> None:
    """A child cannot call the core. Hooks that it inherits need nothing of it, and do no harm."""
    global _lock
    _lock = threading.RLock()
    _holds.clear()
    _installed.clear()
    _stop_watching_imports()


os.register_at_fork(after_in_child=_forget_after_fork)
