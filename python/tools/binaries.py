"""Compile the Go core and the abi3 module.

Run as a script, it rebuilds both in place or, with --check, only looks for the tools.
The usual variables apply: CC, CFLAGS and LDFLAGS for the module; CC, GOFLAGS, GOEXPERIMENT and
CGO_* for the core.
"""

from __future__ import annotations  # an old Python must get as far as check_tools

import filecmp
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "python" / "pkg" / "rankwise"
HEADERS = ROOT / "capi"
LIMITED_API = 0x030B0000  # Python 3.11, as in the wheel's tag


def check_tools() -> None:
    """Exit with one sentence if something that the build needs is missing."""
    if sys.platform != "linux":
        sys.exit("rankwise builds on Linux only.")
    if sys.hexversion < LIMITED_API:
        sys.exit("Building rankwise needs Python 3.11 or later: name one with `make PYTHON=...`.")
    if not shutil.which("go"):
        sys.exit("Building rankwise needs Go 1.26 or later: install it and put `go` on PATH.")
    compiler = _compiler()[0]
    if not shutil.which(compiler):
        sys.exit(
            f"Building rankwise needs a C compiler, and `{compiler}` was not found: "
            "install gcc or clang, or name yours in CC."
        )
    if not (_python_headers() / "Python.h").exists():
        sys.exit("Building rankwise needs Python's headers: install python3-dev or python3-devel.")


def build(folder: Path) -> list[Path]:
    """Compile both binaries into `folder` and return their paths."""
    check_tools()
    folder.mkdir(parents=True, exist_ok=True)
    return [_build_core(folder), _build_module(folder)]


def build_in_place() -> None:
    """Bring the binaries inside the source package up to date."""
    for built in build(ROOT / "build" / "native"):
        target = PACKAGE / built.name
        if not (target.exists() and filecmp.cmp(built, target, shallow=False)):
            # Overwriting a library would crash the processes that have it loaded.
            target.unlink(missing_ok=True)
            shutil.copy2(built, target)


def _build_core(folder: Path) -> Path:
    core = folder / "librankwise.so"
    exports = folder / "exports.map"
    exports.write_text(f"{{ global: {'; '.join(_entry_points())}; local: *; }};\n")
    _run(
        ["go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"],
        # Quoted twice, because the go command and its linker each split the text into words.
        [f"-ldflags=-extldflags \"'-Wl,--version-script={exports}'\""],
        ["-o", str(core), "./capi"],
    )
    return core


def _entry_points() -> list[str]:
    """The C ABI. Left to itself, cgo exports every internal function as well."""
    text = "".join(source.read_text() for source in sorted(HEADERS.glob("*.c")))
    return re.findall(r"^(?:RW_ENTRY\(|\w+ \*?)(rw_\w+)[,(]", text, re.MULTILINE)


def _build_module(folder: Path) -> Path:
    module = folder / "_native.abi3.so"
    inputs = [Path(__file__), *(PACKAGE / "_native").iterdir(), *HEADERS.glob("*.h")]
    if module.exists() and all(path.stat().st_mtime < module.stat().st_mtime for path in inputs):
        return module
    _run(
        _compiler(),
        ["-shared", "-fPIC", "-O2", "-Wall", "-fvisibility=hidden"],
        [f"-DPy_LIMITED_API={LIMITED_API:#x}", f"-I{HEADERS}", f"-I{_python_headers()}"],
        shlex.split(os.environ.get("CFLAGS", "")),
        sorted(str(source) for source in (PACKAGE / "_native").glob("*.c")),
        ["-o", str(module), "-ldl", "-pthread"],
        shlex.split(os.environ.get("LDFLAGS", "")),
    )
    return module


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or ("gcc" if shutil.which("gcc") else "cc"))


def _python_headers() -> Path:
    return Path(sysconfig.get_path("include"))


def _run(*parts: list[str]) -> None:
    command = [word for part in parts for word in part]
    environment = os.environ | {"CGO_ENABLED": "1", "CC": shlex.join(_compiler())}
    if subprocess.run(command, cwd=ROOT, env=environment).returncode:
        sys.exit(f"Building rankwise failed in: {shlex.join(command)}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        check_tools()
    else:
        build_in_place()
