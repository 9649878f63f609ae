"""A month of made-up web traffic: skewed, with nulls, long strings and sparse 64-bit keys.

`hits` has ten million rows in rough order of time. Most of its users are in `users`, and most of
its domains in `domains`. The same seed always gives the same rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

HITS, ROW_GROUP_ROWS = 10_000_000, 1_000_000
USERS, PAGES, PHRASES, DOMAINS, SITES, WORDS = 2_000_000, 2_000_000, 500_000, 50_000, 5_000, 20_000
START, MONTH = np.datetime64("2025-03-01", "us"), np.timedelta64(31, "D").astype("m8[us]")

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
COUNTRIES = [first + second for first in "abcdefghij" for second in "klmnop"]
BROWSERS = ["Chrome", "Safari", "Firefox", "Edge", "Samsung Internet", "Opera", "Other"]
CATEGORIES = ["news", "shopping", "video", "social", "travel", "finance", "games", "reference"]

Indices = NDArray[np.int64]


def sparse(indices: Indices, salt: int) -> Indices:
    """A different key for each index, spread over all 64 bits. Each step can be undone."""
    keys = (indices + salt).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(keys ^ (keys >> np.uint64(32)), dtype=np.int64)


def concat(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "", null_handling="skip")


def text(numbers: Indices) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


class Traffic:
    """The pools of words, domains and pages that hits are drawn from."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(2025)
        syllables = pa.array(SYLLABLES)
        parts = [syllables.take(self.random.integers(len(SYLLABLES), size=WORDS)) for _ in range(4)]
        self.words = concat(*parts[:3], self.sometimes(parts[3], 0.5))
        endings = self.pick([".com", ".org", ".net", ".io", ".co.uk"], DOMAINS)
        self.domains = concat(self.word(DOMAINS), "-", text(np.arange(DOMAINS)), endings)
        self.page_domains = self.skewed(DOMAINS, PAGES)
        self.pages = self.make_pages()
        foreign = self.sometimes(self.pick([" café", " größe", " цена", " 価格"], PHRASES), 0.1)
        third = self.sometimes(concat(" ", self.word(PHRASES)), 0.5)
        self.phrases = concat(self.word(PHRASES), " ", self.word(PHRASES), third, foreign)

    def skewed(self, count: int, size: int, power: int = 4) -> Indices:
        """Indices below `count`, of which the first few are far the most common."""
        return (count * self.random.random(size) ** power).astype(np.int64)

    def pick(self, choices: Sequence[object], size: int) -> pa.Array:
        return pa.array(choices).take(self.skewed(len(choices), size, power=3))

    def word(self, size: int) -> pa.Array:
        return self.words.take(self.skewed(WORDS, size, power=2))

    def sometimes(self, values: pa.Array, share: float) -> pa.Array:
        """`values`, with all but `share` of them null."""
        return pc.if_else(self.random.random(len(values)) < share, values, None)

    def make_pages(self) -> pa.Array:
        steps = [self.sometimes(concat("/", self.word(PAGES)), share) for share in (1, 1, 0.7, 0.4)]
        token = text(self.random.integers(2**62, size=PAGES))
        campaign = concat("&utm_source=", self.word(PAGES), "&utm_campaign=", self.word(PAGES))
        tracking = self.sometimes(concat(campaign, "&click_reference=", token), 0.3)
        host = self.domains.take(self.page_domains)
        return concat("https://www.", host, *steps, "?id=", text(np.arange(PAGES)), tracking)

    def hits(self) -> Iterator[pa.Table]:
        size, random = ROW_GROUP_ROWS, self.random
        for first in range(0, HITS, size):
            rows = np.arange(first, first + size)
            # Events arrive up to a few minutes late.
            times = START + MONTH * (np.maximum(rows - random.integers(1000, size=size), 0) / HITS)
            pages, users = self.skewed(PAGES, size), self.skewed(USERS, size, power=3)
            domains = self.page_domains[pages]
            durations = pa.array(random.lognormal(8, 1.2, size).astype(np.int32))
            statuses = random.choice([200, 304, 404, 500], size, p=[0.9, 0.06, 0.03, 0.01])
            phrases = self.phrases.take(self.skewed(PHRASES, size))
            columns = {
                "event_id": sparse(rows, salt=2**40),
                "event_time": times,
                "event_date": times.astype("M8[D]"),
                "user_id": sparse(users, salt=1),
                "site_id": (domains * 7919 % SITES).astype(np.int32),
                "domain": self.domains.take(domains),
                "url": self.pages.take(pages),
                "referrer": self.sometimes(self.pages.take(self.skewed(PAGES, size)), 0.6),
                "search_phrase": self.sometimes(phrases, 0.15),
                "country": self.pick(COUNTRIES, size),
                "device": self.pick(["phone", "desktop", "tablet", "tv"], size),
                "browser": self.sometimes(self.pick(BROWSERS, size), 0.95),
                "status": statuses.astype(np.int16),
                "duration_ms": self.sometimes(durations, 0.8),
                "bytes": random.lognormal(10, 1.5, size).astype(np.int64),
                "revenue": self.sometimes(pa.array(random.lognormal(3, 1, size).round(2)), 0.03),
                "is_bounce": random.random(size) < 0.35,
            }
            yield pa.table(columns)

    def users(self) -> Iterator[pa.Table]:
        size, random = USERS * 3 // 4, self.random
        columns = {
            "user_id": sparse(random.permutation(USERS)[:size], salt=1),
            "signup_date": np.datetime64("2018-01-01") + random.integers(2600, size=size),
            "tier": self.pick(["free", "plus", "pro", "team"], size),
            "age": self.sometimes(pa.array(random.integers(16, 85, size, dtype=np.int32)), 0.7),
        }
        yield pa.table(columns)

    def known_domains(self) -> Iterator[pa.Table]:
        known = self.random.permutation(DOMAINS)[: DOMAINS * 9 // 10]
        columns = {
            "domain": self.domains.take(known),
            "category": self.pick(CATEGORIES, len(known)),
            "popularity": (known + 1).astype(np.int32),
        }
        yield pa.table(columns)


def write(folder: Path) -> None:
    """Writes each table to a folder of its name, with pyarrow's defaults and zstd."""
    traffic = Traffic()
    write_table(folder / "users", traffic.users())
    write_table(folder / "domains", traffic.known_domains())
    write_table(folder / "hits", traffic.hits())


def write_table(folder: Path, parts: Iterable[pa.Table]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    parts = iter(parts)
    first = next(parts)
    file = folder / f"{folder.name}.parquet"
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)
