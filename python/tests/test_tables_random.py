"""Random text under random options reads as the model in table_model.py says."""

import os
import random

import pytest

import rankwise as rw
import table_model
from table_tools import block_of, save

FILES = int(os.environ.get("RANKWISE_RANDOM_TABLES", "400"))
VALUES = [
    ["T", "F", "true", "FALSE", "True"],
    ["007", "10", "-01.5", "0"],
    ["1", "-2", "+30", "2147483647", "-2147483648", "-0"],
    ["2147483648", "-9223372036854775808", "12345678901234567", "4"],
    ["9223372036854775808", "9007199254740993", "5", "5", "0.5", "0x10"],
    ["1.5", ".5", "5.", "-1e-3", "1E400", "0x1.8p1", "Inf", "-infinity", "NAN", "0.1", "-0", "3"],
    ["1,5", ",25", "1,0e2", "7"],
    ["oak", "é", "two words", "1e", "0x", "1L", "it's", "C#", "t", "-", "."],
]
GAPS = ["NA", "", " ", '"NA"', '""', "-"]
NOISE = [*"\"'#,;\t \n\r", "\r\n", '""', '\\"', "\\\\", "\\n", "\\t", "\\101 ", "\\x41 "]


def random_options(rng):
    def sometimes():
        return rng.random() < 0.2

    sep = rng.choice(["", "", ",", ",", ";", "\t", " "])
    return table_model.Options(
        header=rng.random() < 0.5,
        sep=sep,
        quote=rng.choice(['"', '"', "\"'", ""]),
        dec="," if sep != "," and sometimes() else ".",
        comment_char=rng.choice(["", "#"]),
        na_strings=rng.choice([["NA"], ["NA"], [], ["", "-"], ["1", "T", "0.1"]]),
        skip=rng.randrange(3) if sometimes() else 0,
        nrows=rng.randrange(1, 12) if sometimes() else -1,
        fill=rng.random() < 0.7,
        flush=sometimes(),
        strip_white=sometimes(),
        blank_lines_skip=not sometimes(),
        allow_escapes=sometimes(),
    )


def random_text(rng, sep):
    pools = rng.choices(VALUES, k=rng.randint(1, 4))
    noise = rng.choice([0, 0.01, 0.05, 0.2])
    line_end = rng.choice(["\n", "\n", "\r\n", "\r"])

    def field(pool):
        text = rng.choice(GAPS if rng.random() < 0.1 else pool)
        while rng.random() < noise:
            text = rng.choice([text + rng.choice(NOISE), rng.choice(NOISE) + text, f" {text} "])
        return '"' + text.replace('"', '""' if sep else '\\"') + '"' if rng.random() < 0.2 else text

    def line():
        if rng.random() < noise:
            return rng.choice(["", " ", "# it's", " # note", sep, '""'])
        return (sep or rng.choice([" ", "  ", "\t"])).join(map(field, pools))

    lines = [line() for _ in range(rng.choice([1, 3, 7, 20, 100]))]
    return line_end.join(lines) + rng.choice(["", line_end])


def by_the_model(comm, text, options):
    try:
        names, types, columns = table_model.read(text, options)
    except table_model.Refused as refusal:
        return refusal.args[0]
    return names, types, [block_of(comm, column) for column in columns]


def by_rankwise(path, options):
    try:
        local = rw.read_table(path, check_names=False, **vars(options)).local
    except rw.ParseError as error:
        return error.line
    types = [str(kind) for kind in local.schema.types]
    return local.column_names, types, [column.to_pylist() for column in local.columns]


@pytest.mark.ranks(1, 3, timeout=60 + FILES // 20)
@pytest.mark.filterwarnings("ignore::rankwise.TableWarning")
def test_random_files(rw_comm, rw_tmp_path):
    wrong, tables = [], 0
    for seed in range(FILES):
        rng = random.Random(seed * rw_comm.size)
        options = random_options(rng)
        text = random_text(rng, options.sep)
        expected = by_the_model(rw_comm, text, options)
        got = by_rankwise(save(rw_comm, rw_tmp_path / "t", text), options)
        tables += isinstance(expected, tuple)
        # repr tells 0.0 from -0.0, and lets NaN equal itself.
        if repr(got) != repr(expected) and not (expected is None and isinstance(got, int)):
            wrong.append((len(text), text, vars(options), got, expected))
    assert sorted(wrong, key=lambda case: case[0])[:3] == []
    assert tables > FILES // 2
