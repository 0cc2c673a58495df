"""Files saved another way give the clean result, or a message that names the cause."""

import warnings

import pytest

import rankwise as rw
from table_tools import joined, same_everywhere, save

pytestmark = pytest.mark.ranks(1, 3)

CLEAN = "site,depth\nnorth,1.5\nsüd,2.25\n"
TABLE = {"site": ["north", "süd"], "depth": [1.5, 2.25]}


def told(comm, path, reader=rw.read_csv, **options):
    """The error, or else the warnings, that rank 0 is given."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            reader(path, **options)
        except rw.ParseError as error:
            return str(error)
    assert all(w.category is rw.TableWarning and w.filename == __file__ for w in caught)
    assert comm.rank == 0 or not caught
    return comm.mpi.bcast(" ".join(str(w.message) for w in caught))


SAVED_AS = {
    "windows": CLEAN.replace("\n", "\r\n"),
    "classic mac": CLEAN.replace("\n", "\r"),
    "excel utf-8": CLEAN.encode("utf-8-sig"),
    "excel unicode": CLEAN.encode("utf-16"),
    "all quoted": '"site","depth"\n"north","1.5"\n"süd","2.25"',
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "blank lines at the end": CLEAN + "\n\n",
    "a line of spaces": CLEAN + "  \n",
    "semicolons": CLEAN.replace(",", ";"),
    "german": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "quoted semicolons": '"site";"depth"\n"north";1.5\n"süd";2.25\n',
    "sep line": "sep=,\n" + CLEAN,
    "sep line, semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("5\n", "5,\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_forms_that_read_as_the_clean_file(rw_comm, rw_tmp_path, form):
    path = save(rw_comm, rw_tmp_path / "t.csv", SAVED_AS[form])
    assert told(rw_comm, path) == ""
    assert joined(rw_comm, rw.read_csv(path)) == TABLE


NEEDS_AN_OPTION = {
    "title": ("Soundings\n" + CLEAN, ["skip"], {"skip": 1}),
    "title and gap": ("Soundings\nby boat\n\n" + CLEAN, ["skip", "line 4"], {"skip": 3}),
    "empty rows": (CLEAN + ",\n,\n,\n", ["3", "skip_empty_rows"], {"skip_empty_rows": True}),
    "windows-1252": (CLEAN.encode("cp1252"), ["file_encoding"], {"file_encoding": "CP1252"}),
}


@pytest.mark.parametrize("form", NEEDS_AN_OPTION)
def test_the_message_names_the_option_that_gives_the_clean_table(rw_comm, rw_tmp_path, form):
    content, words, cure = NEEDS_AN_OPTION[form]
    path = save(rw_comm, rw_tmp_path / "t.csv", content)
    message = told(rw_comm, path).replace(str(path), "")
    assert [word for word in words if word not in message] == [], message
    assert told(rw_comm, path, **cure) == ""
    assert joined(rw_comm, rw.read_csv(path, **cure)) == TABLE


def test_commas_under_the_other_readers(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", CLEAN)
    assert 'sep=","' in told(rw_comm, path, rw.read_table)
    assert joined(rw_comm, rw.read_csv2(path)) == TABLE


def test_a_warning_made_an_error_raises_on_all_ranks(rw_comm, rw_tmp_path):
    path = save(rw_comm, rw_tmp_path / "t.csv", CLEAN.replace(",", ";"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", rw.TableWarning)
        with pytest.raises(rw.TableWarning, match="read_csv2") as raised:
            rw.read_csv(path, sep=",")
        assert same_everywhere(rw_comm, raised.value)
        assert rw.read_csv(path, sep=";").global_rows == 2
