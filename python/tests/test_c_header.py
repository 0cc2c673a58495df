"""The core is usable from C, with no Python and no MPI."""

import errno
import json
import re
import subprocess
from pathlib import Path

import rankwise as rw

PACKAGE = Path(rw.__file__).parent
CHECKOUT = Path(__file__).parents[2]
# A wheel carries the header; an editable install leaves it in the sources.
HEADERS = PACKAGE / "include" if (PACKAGE / "include").exists() else CHECKOUT / "capi"


def test_a_c_program_needs_only_the_header(tmp_path):
    source = Path(__file__).parent / "programs" / "header_only.c"
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{HEADERS}"]
    link = [f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lrankwise"]
    subprocess.run(["cc", *strict, source, "-o", tmp_path / "program", *link], check=True)
    (tmp_path / "prices.csv").write_text("price,item\n1.5,tea\n2.25,bread\n")

    output = subprocess.check_output(["./program", "prices.csv"], cwd=tmp_path, timeout=60)
    summary, error = output.decode().splitlines()
    assert summary == "price g 3.75"
    assert json.loads(error)["errno"] == errno.ENOENT


def test_the_header_declares_exactly_what_the_library_exports():
    header = (HEADERS / "rankwise.h").read_text()
    declared = set(re.findall(r"^\w+ \*?(rw_\w+)\(", header, re.MULTILINE))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", PACKAGE / "librankwise.so"])
    exported = set(re.findall(r" T (\w+)", symbols.decode()))
    assert declared == exported
