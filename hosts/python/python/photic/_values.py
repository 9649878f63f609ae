"""Python's own values, from the counts and digits that Arrow holds. The native half calls these."""

from collections.abc import Hashable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal as Decimal  # noqa: PLC0414

from photic.errors import InvalidInputError

EPOCH = datetime(1970, 1, 1)


def day(days: int) -> date:
    return local_time(days * 86_400_000_000).date()


def local_time(microseconds: int) -> datetime:
    try:
        return EPOCH + span(microseconds)
    except OverflowError:
        cause = "a date is outside Python's years, 1 to 9999"
        raise InvalidInputError(f"{cause}; cast it to string, or use to_pyarrow_table()") from None


def instant(microseconds: int) -> datetime:
    return local_time(microseconds).replace(tzinfo=timezone.utc)


def time_of_day(microseconds: int) -> time:
    return local_time(microseconds).time()


def span(microseconds: int) -> timedelta:
    return timedelta(microseconds=microseconds)


def mapping(keys: Sequence[object], values: Sequence[object]) -> object:
    """A dict, or else pairs if the keys are lists or structs, or if one is there twice."""
    pairs = list(zip(keys, values, strict=True))
    is_dict = all(isinstance(key, Hashable) for key in keys) and len(set(keys)) == len(keys)
    return dict(pairs) if is_dict else pairs
