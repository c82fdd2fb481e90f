"""Whatever the bytes, the reader answers with readings or a refusal."""

from contextlib import suppress
from threading import Event

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from connectors.core.exceptions import InputError
from connectors.files.buffer import DeliveryBuffer
from connectors.files.follower import Follower
from connectors.files.settings import FileSettings
from connectors.tables.read import read_frame, read_readings
from connectors.tables.settings import TableSettings

QUICK = settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
SAMPLES = [
    b'"TOA5","a"\n"TIMESTAMP","RECORD","t"\n"TS","RN","C"\n"2026-03-10 12:00:00",1,"NAN"\n'
    b'"2026-03-10 12:10:00",2,3.5\n',
    b"#YY MM DD hh mm a\n#yr mo dy hr mn m\n2026 03 10 12 10 MM\n2026 03 10 12 00 5\n",
    b"Datum;Zeit;station;T;wd\n26.10.2025;02:10;a;-3,5;NW\n26.10.2025;02:10;b;1.234,5 m;S\n",
    b"time,series,value,unit,tz\n3/14/26 1:00 PM,a,on,m,EST\n3/15/26 2:00 AM,b,2,K,+01\n",
    b'{"ts":1773144000,"id":7,"a":{"b":[1,"x"]}}\n{"ts":1773144060,"id":8,"c":null}\n',
    b"ts,a,b\n1773144000,1,2\n1773144060,3,4\nts,b,a\n1773144120,5,6\n",
]
TOKENS = [
    *(bytes([byte]) for byte in b',;\t |\n\r"#\0-.:/{}[]09\xff'),
    *b"time date hour year doy value state id".split(),
    *b"1e999 inf nan 24:00 0000-00-00 9999-12-31 20260310 1,234 Mar PAR1".split(),
    *(word.encode() for word in ["9" * 400, "٣", "²", "ſep", "İ", "\u2028", "\x85", "\ufeff", "\\ud800"]),
]


@st.composite
def damaged(draw):
    data = draw(st.sampled_from(SAMPLES))
    for _ in range(draw(st.integers(1, 6))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.sampled_from([b"", *TOKENS])) + data[at + draw(st.integers(0, 12)) :]
    return data


ANY = st.binary(max_size=200) | st.lists(st.sampled_from(TOKENS), max_size=40).map(b"".join) | damaged() | damaged()


def check(readings):
    assert np.isfinite(readings.value).all()
    assert len({one.name for one in readings.series}) == len(readings.series)
    for at, one in enumerate(readings.series):
        assert one.name
        assert not one.states or set(readings.value[readings.index == at]) <= set(range(len(one.states)))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bytes") / "any.csv"


@QUICK
@given(ANY)
def test_commands(path, data):
    path.write_bytes(data)
    with suppress(InputError):
        check(read_readings([path], TableSettings(timezone="Europe/Berlin"))[0])
    with suppress(InputError):
        assert all(kind in (pl.Float64, pl.String, pl.Datetime) for kind in read_frame(path)[0].dtypes)


@QUICK
@given(ANY, st.integers(0, 200))
def test_followed_files(path, data, cut):
    class Checking:
        def commit(self, delivery):
            check(delivery.readings)
            return True

    clock = iter(range(0, 10**9, 100))
    follower = Follower(FileSettings(path=path), (), {}, DeliveryBuffer("f", Checking(), Event()), lambda: next(clock))
    for content in (data[:cut], data, None):
        if content is not None:
            path.write_bytes(content)
        follower.poll()


@QUICK
@given(
    st.lists(st.lists(st.none() | st.floats(-900, 1e9), min_size=2, max_size=2), min_size=1, max_size=20),
    st.sampled_from([",", ";", "\t", "|"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_numbers_come_back_exactly(path, rows, separator, end):
    rows = [[1.5, 2.5], *rows]
    lines = [["time", "a", "b"], *([1773144000 + at, *row] for at, row in enumerate(rows))]
    path.write_bytes(
        end.join(separator.join("" if cell is None else str(cell) for cell in line) for line in lines).encode()
    )
    assert read_readings([path])[0].value.tolist() == [row[at] for at in (0, 1) for row in rows if row[at] is not None]
