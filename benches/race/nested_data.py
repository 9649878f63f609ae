"""Made-up checkouts of a web shop, as structs, lists, maps and JSON text.

`checkouts` has five million rows in order of time. The same seed always gives the same rows.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from web_data import (
    BROWSERS,
    CATEGORIES,
    COUNTRIES,
    MONTH,
    START,
    Traffic,
    concat,
    text,
    write_table,
)

CHECKOUTS, ROW_GROUP_ROWS = 5_000_000, 500_000
CUSTOMERS, CITIES, PRODUCTS, TAGS = 1_000_000, 2_000, 100_000, 300
SETTINGS = ["currency", "language", "theme", "coupon", "plan", "channel"]


class Shop(Traffic):
    """Draws checkouts from the words of the web traffic."""

    def offsets(self, most: int) -> tuple[pa.Array, int]:
        """Those of lists of up to `most` items, and the number of items in all."""
        ends = np.cumsum(self.random.integers(most + 1, size=ROW_GROUP_ROWS))
        return pa.array(np.concatenate([[0], ends]), pa.int32()), int(ends[-1])

    def missing(self, share: float) -> pa.Array:
        return pa.array(self.random.random(ROW_GROUP_ROWS) < share)

    def customers(self) -> pa.Array:
        size = ROW_GROUP_ROWS
        place = [self.pick(COUNTRIES, size), self.words.take(self.skewed(CITIES, size, power=2))]
        street = concat(text(self.random.integers(200, size=size)), " ", self.word(size), " road")
        address = pa.StructArray.from_arrays(
            [*place, street], ["country", "city", "street"], mask=self.missing(0.05)
        )
        fields = {
            "id": self.skewed(CUSTOMERS, size, power=2),
            "tier": self.pick(["free", "plus", "pro", "team"], size),
            "email": concat(self.word(size), "@", self.domains.take(self.skewed(1000, size))),
            "address": address,
        }
        return pa.StructArray.from_arrays(fields.values(), list(fields), mask=self.missing(0.02))

    def items(self) -> pa.Array:
        offsets, size = self.offsets(5)
        fields = {
            "product": self.skewed(PRODUCTS, size).astype(np.int32),
            "category": self.pick(CATEGORIES, size),
            "quantity": self.random.integers(1, 6, size, dtype=np.int32),
            "cents": self.random.lognormal(7, 1, size).astype(np.int64),
            "note": self.sometimes(concat(self.word(size), " ", self.word(size)), 0.3),
        }
        items = pa.StructArray.from_arrays(fields.values(), list(fields))
        return pa.ListArray.from_arrays(offsets, items)

    def tags(self) -> pa.Array:
        offsets, size = self.offsets(4)
        tags = concat("tag", text(self.skewed(TAGS, size, power=2)))
        return pa.ListArray.from_arrays(offsets, tags, mask=self.missing(0.1))

    def settings(self) -> pa.Array:
        offsets, size = self.offsets(len(SETTINGS))
        starts = offsets.to_numpy()
        keys = pa.array(SETTINGS).take(np.arange(size) - np.repeat(starts[:-1], np.diff(starts)))
        return pa.MapArray.from_arrays(offsets, keys, self.words.take(self.skewed(40, size)))

    def payloads(self) -> pa.Array:
        size = ROW_GROUP_ROWS
        number = [text(self.skewed(bound, size, power=2)) for bound in (140, 5000, 9, 9)]
        return concat(
            *('{"event": "', self.pick(["paid", "retried", "refunded", "failed"], size), '"'),
            *(', "client": {"browser": "', self.pick(BROWSERS, size), '", "version": ', number[0]),
            *('}, "page": "', self.pages.take(self.skewed(len(self.pages), size)), '"'),
            self.sometimes(concat(', "latency_ms": ', number[1]), 0.8),
            *(', "steps": [', number[2], ", ", number[3], "]}"),
        )

    def checkouts(self) -> Iterator[pa.Table]:
        for first in range(0, CHECKOUTS, ROW_GROUP_ROWS):
            rows = np.arange(first, first + ROW_GROUP_ROWS)
            header = {
                "number": rows,
                "placed_at": START + MONTH * (rows / CHECKOUTS),
                "cents": self.random.lognormal(8, 1, len(rows)).astype(np.int64),
            }
            columns = {
                "header": pa.StructArray.from_arrays(header.values(), list(header)),
                "customer": self.customers(),
                "items": self.items(),
                "tags": self.tags(),
                "settings": self.settings(),
                "payload": self.sometimes(self.payloads(), 0.9),
            }
            yield pa.table(columns)


def write(folder: Path) -> None:
    """Writes the table with pyarrow's defaults and zstd."""
    write_table(folder / "checkouts", Shop().checkouts())
