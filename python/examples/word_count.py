"""Counts the words of text files, with the files shared out among the ranks.

    mpiexec -n 4 python word_count.py [--top N] [FILE ...]

Without files it counts the words in the top level of Python's own standard library.
"""

import argparse
import collections
import re
import sysconfig
from pathlib import Path

import rankwise as rw

WORD = re.compile(r"[^\W\d_]+")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="UTF-8 text")
    parser.add_argument("--top", type=int, default=10, help="how many words to show")
    options = parser.parse_args()
    files = options.files or sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))

    comm = rw.Comm()
    counts: collections.Counter[str] = collections.Counter()
    with comm.together():  # a file that one rank cannot read stops them all
        for path in files[comm.rank :: comm.size]:
            with path.open(encoding="utf-8") as lines:
                for line in lines:
                    counts.update(WORD.findall(line.casefold()))

    # Each word's total ends on one rank, so no rank needs room for the whole vocabulary.
    mine = comm.reduce_scatter(counts)
    totals = comm.allreduce({"words": mine.total(), "distinct": len(mine)})
    leaders = sorted((-count, word) for word, count in mine.items())[: options.top]
    candidates = comm.allreduce(leaders, "concat")

    comm.print(f"{totals['words']} words, {totals['distinct']} distinct, in {len(files)} files")
    for negated, word in sorted(candidates)[: options.top]:
        comm.print(f"{-negated:10} {word}")


if __name__ == "__main__":
    main()
