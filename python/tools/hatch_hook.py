"""The hatchling hook that puts the two binaries and the C header into a wheel."""

import runpy
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinariesHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # hatchling loads this file by its path, so its neighbour cannot be imported by name.
        binaries = runpy.run_path(str(Path(__file__).with_name("binaries.py")))
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")
        self._scratch = TemporaryDirectory()
        if version == "editable":
            binaries["build_in_place"]()
            return
        for built in binaries["build"](Path(self._scratch.name)):
            build_data["force_include"][str(built)] = f"rankwise/{built.name}"
        header = binaries["HEADERS"] / "rankwise.h"
        build_data["force_include"][str(header)] = "rankwise/include/rankwise.h"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
