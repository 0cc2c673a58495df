"""The time of day and the zone in the origin of a variable of dates."""

import datetime

import cftime
import numpy as np
import pytest

import rankwise as rw

# The hours from each origin on 2000-01-01 to noon, UTC.
HOURS = {
    " 06": 6,
    "T06Z": 6,
    "  06:00:00": 6,
    "_06:30:00": 5.5,
    "T0630": 5.5,
    "T063000Z": 5.5,
    " 6:0:0.0 UTC": 6,
    " 06:00:00 0:00": 6,
    " 00:00:00 -6:00": 6,
    " 00:00  +0130": 13.5,
    " 00:00 +130": 13.5,
    " 06 +1": 7,
    " +01:00": 13,
    " UTC": 12,
    " 06:00:00 UT": 6,
    ", 06:00 (UTC)": 6,
    "-00-00-00": 12,
    " 00.00.00": 12,
}


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_the_whole_origin_counts(rw_tmp_path, calendar):
    noon = cftime.datetime(2000, 1, 1, 12, calendar=calendar)
    with rw.NcFile(rw_tmp_path / "test.nc", "w") as f:
        for i, (clock, hours) in enumerate(HOURS.items()):
            atts = {"units": f"hours since 2000-01-01{clock}", "calendar": calendar}
            f.defput_var(f"v{i}", (), (), noon, atts)
            assert f.get_var(f"v{i}", ()) == hours, clock
    for v in rw.read_xarray(rw_tmp_path / "test.nc").values():
        assert str(v.values)[:19].replace("T", " ") == str(noon), v.encoding


@pytest.mark.ranks(2)
def test_nanoseconds_count_and_other_words_are_refused(rw_tmp_path):
    date = np.datetime64("2000-01-01T00:00:00.000002", "ns")
    with rw.NcFile(rw_tmp_path / "test.nc", "w") as f:
        f.def_var("fine", "i8", (), {"units": "nanoseconds since 2000-01-01 00:00:00.0000015"})
        f.put_var("fine", (), date)
        assert f.get_var("fine", ()) == 500
        f.def_var("local", "f8", (), {"units": "hours since 2000-01-01 06:00 EST"})
        with pytest.raises(ValueError, match="no time of day"):
            f.put_var("local", (), date)
    with pytest.raises(ValueError, match="no time of day"):
        rw.read_xarray(rw_tmp_path / "test.nc")


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("kind", [datetime.date, datetime.datetime, cftime.DatetimeGregorian])
def test_dates_may_come_in_a_list(rw_tmp_path, kind):
    dates = [kind(2000, 1, 2), kind(2000, 1, 4)]
    with rw.NcFile(rw_tmp_path / "test.nc", "w") as f:
        f.defput_dim("time", dates, {"units": "days since 2000-01-01"})
        assert f["time"][:].tolist() == [1, 3]
        f["time"][:] = tuple(reversed(dates))
        assert f["time"][:].tolist() == [3, 1]
