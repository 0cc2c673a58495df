from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "word_count.py"


@pytest.mark.parametrize("ranks", [1, 3])
def test_word_count(run_job, tmp_path, ranks):
    rare = " ".join(a + b for a in "bcdfghjklmnpqrstvwxz" for b in "bcdfghjklmnpqrstvwxz")
    (tmp_path / "a.txt").write_text("The cat, the café.\nTHE end 42\n" + rare, encoding="utf-8")
    (tmp_path / "b.txt").write_text("Café or cat? the_cat", encoding="utf-8")
    job = run_job(EXAMPLE, ranks, args=["--top", "3", "a.txt", "b.txt"])
    assert job.status == 0, job.stderr
    assert [line.split() for line in job.stdout.splitlines()] == [
        ["411", "words,", "405", "distinct,", "in", "2", "files"],
        ["4", "the"],
        ["3", "cat"],
        ["2", "café"],
    ]
