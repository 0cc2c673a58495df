"""run_notebook.py NOTEBOOK RESULT: execute an example notebook, and save it with its outputs."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from rankwise import _launch


def main(source: Path, result: Path) -> None:
    notebook = nbformat.read(source, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        # ipyparallel starts the engines with the first mpiexec on PATH.
        path = os.pathsep.join([str(Path(sys.prefix, "bin")), os.environ["PATH"]])
        environment = _launch.job_environment(2, {"PATH": path, "IPYTHONDIR": folder})
        NotebookClient(notebook, timeout=180).execute(cwd=folder, env=environment)
    result.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, result)
    print(f"Wrote {result}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
