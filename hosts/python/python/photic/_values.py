"""Python's own values, to and from the counts and digits that Arrow holds."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Integral, Real

from photic.errors import InvalidInputError

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_MICROSECOND = timedelta(microseconds=1)
_MAX_DIGITS = 38


def plain(value: object) -> object:
    """A parameter as the native half takes it. A tuple names a type that Python's do not show."""
    match value:
        case None | bool() | str() | bytes():
            return value
        case Integral():
            return int(value) if -(2**63) <= int(value) < 2**63 else plain(Decimal(int(value)))
        case Decimal():
            return _decimal(value)
        case Real():
            return float(value)
        case datetime() if value.tzinfo:
            return "instant", (value - _EPOCH.replace(tzinfo=timezone.utc)) // _MICROSECOND
        case datetime():
            return "local time", (value - _EPOCH) // _MICROSECOND
        case date():
            return "date", (value - _EPOCH.date()).days
        case timedelta():
            return "span", value // _MICROSECOND
        case bytearray() | memoryview():
            return bytes(value)
        case Mapping():
            return dict(value)
        case Sequence() | set() | frozenset():
            return list(value)
    # numpy's booleans and arrays.
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def _decimal(value: Decimal) -> tuple[str, str, int, int]:
    text = f"{value:f}"
    whole, _, places = text.lstrip("-0").partition(".")
    if not value.is_finite() or len(whole + places) > _MAX_DIGITS:
        raise InvalidInputError(f"{value} does not fit a decimal of 38 digits; give a float")
    return "decimal", text, len(whole + places) or 1, len(places)


def day(days: int) -> date:
    return _EPOCH.date() + timedelta(days)


def local_time(microseconds: int) -> datetime:
    return _EPOCH + span(microseconds)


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
