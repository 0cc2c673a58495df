"""check_install.py MPI: the installed package is whole, and runs flights.py on the named MPI."""

import sys
from pathlib import Path

import netCDF4

import rankwise
from rankwise import _launch

package = Path(rankwise.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "include" / "rankwise.h").exists()
assert not (package / "_native").exists(), "the C sources were installed"

info = _launch.run(["-m", "rankwise", "info"], 2, timeout=120)
print(info.stdout, info.stderr)
assert info.status == 0 and f" {sys.argv[1]}" in info.stdout and "2 on 1 machine" in info.stdout

Path("flights.nc").unlink(missing_ok=True)
example = _launch.run(["flights.py"], 2, timeout=120)
assert example.status == 0, example.stderr
with netCDF4.Dataset("flights.nc") as file:
    assert file["distance"][:].sum() == 350_217_607
