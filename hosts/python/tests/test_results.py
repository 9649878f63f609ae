"""Results as tuples, text and HTML, and the progress bar."""

import io
import sys
import threading
from datetime import date, datetime, timezone
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

import photic


def test_tuples_have_pythons_own_values():
    record = {
        "text": "é",
        "price": Decimal("-0.05"),
        "day": date(1, 1, 1),
        "at": datetime(1969, 12, 31, 23, 59, 59, 999_999, timezone.utc),
        "tags": [b"\0", None],
        "point": {"x": 0.5},
    }
    frame = pa.Table.from_pylist([record, {}])
    for given in (frame, pl.DataFrame(frame)):
        result = photic.sql("select * from f", f=given)
        assert result.fetchall() == [tuple(record.values()), (None,) * 6]
        assert result.columns == list(record)
    with pytest.raises(photic.InvalidInputError, match="cast it to string"):
        photic.sql("select date '+10000-01-01'").fetchall()


def test_fetches_go_on_from_the_last():
    result = photic.sql("select * from range(5)")
    assert (result.fetchone(), result.fetchmany(2)) == ((0,), [(1,), (2,)])
    assert result.fetchall() == [(3,), (4,)]
    assert list(iter(result.fetchone, None)) == [(n,) for n in range(5)]


def test_text(capsys):
    result = photic.sql("select * from values (1, 'a\\nb'), (20, null) t(id, name)")
    lines = ["+----+------+", "| id | name |", "|  1 | a\\nb |", "| 20 | NULL |", "2 rows"]
    assert list(dict.fromkeys(repr(result).splitlines())) == lines
    result.show(1)
    assert "2 rows (1 shown" in capsys.readouterr().out
    with pytest.raises(photic.InvalidInputError, match="max_rows"):
        result.show(-1)


def test_html_keeps_text_as_text():
    frame = pa.table({"<i>": ["<script>&"], "list": [["<b>"]]})
    page = photic.sql("select * from f", f=frame)._repr_html_()
    assert "<th>&lt;i&gt;</th>" in page
    assert "<td>&lt;script&gt;&amp;</td><td>[&lt;b&gt;]</td>" in page
    plan = photic.sql("explain select * from f where `<i>` = '<b>'", f=frame)._repr_html_()
    assert plan.startswith("<pre>")
    assert plan.count("<") == 2


def test_printing_a_large_result_leaves_it_to_be_read():
    result = photic.sql("select * from range(9000000)")
    assert "more rows (20 shown" in repr(result)
    assert "more rows (20 shown" in result._repr_html_()
    assert len(result.to_polars()) == 9_000_000


def test_a_change_prints_what_it_did(table):
    result = photic.sql("delete from t where id = 1", t=table)
    assert "rows_deleted=1" in repr(result)
    assert (result.fetchall(), result._repr_html_()) == ([], None)


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.is_drawn_on = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.is_drawn_on.set()


def test_long_work_draws_a_bar_and_then_erases_it(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    db = photic.connect()
    db.create_function("wait", lambda _: [terminal.is_drawn_on.wait(60)], [pa.int64()], pa.bool_())
    assert db.sql("select wait(1)").fetchall() == [(True,)]
    *_, drawn, erased, rest = terminal.getvalue().split("\r")
    assert "working" in drawn
    assert (erased, rest) == (" " * len(drawn), "")
