"""Every Python example of the README and the manual runs."""

import re
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON_BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def program_of(page):
    """A page's blocks as one program, on their own line numbers so that tracebacks point right."""
    text = page.read_text()
    program = ""
    for block in PYTHON_BLOCK.finditer(text):
        padding = text.count("\n", 0, block.start(2)) - program.count("\n")
        program += "\n" * padding + textwrap.dedent(block[2])
    return program


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if program_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_on_two_ranks(page, run_job):
    job = run_job(program_of(page), 2, timeout=120)
    assert job.status == 0, job.stderr


def test_the_api_reference_is_current(run_job):
    job = run_job(ROOT / "python/tools/api_reference.py", None)
    assert job.stdout == (ROOT / "docs/api.md").read_text(), job.stderr or "run `make api`"


def test_the_example_tests_pass(run_job, tmp_path):
    (tmp_path / "test_example.py").write_text(program_of(ROOT / "docs" / "testing.md"))
    job = run_job("import pytest; raise SystemExit(pytest.main())", None, timeout=120)
    assert job.status == 0 and "3 passed" in job.stdout, job.stdout
