"""The values of a statement's markers, on their way to the native half."""

import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias
from uuid import UUID

from photic import _native
from photic._values import EPOCH
from photic.errors import InvalidInputError

Parameters: TypeAlias = Mapping[str, object] | Sequence[object]

_MAX_DIGITS = 38
# A list may hold itself.
_MAX_DEPTH = 32
_MICROSECOND = timedelta(microseconds=1)


def are_parameters(given: object) -> bool:
    return isinstance(given, Mapping | Sequence | None) and not isinstance(given, str | bytes)


def bound(params: Parameters | None) -> dict[str, _native.Parameter]:
    """By name, or by position from "1"."""
    if not are_parameters(params):
        raise TypeError(f"params is a {type(params).__name__}; give a dict or a list of values")
    values = {}
    for key, value in params.items() if isinstance(params, Mapping) else enumerate(params or (), 1):
        if (name := str(key).lower()) in values:
            raise InvalidInputError(f"two parameters are `{name}`, ignoring case; rename one")
        try:
            values[name] = _native.Parameter(_plain(value, 0))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else InvalidInputError
            raise kind(f"cannot bind the parameter `{key}`: {error}") from None
    return values


def _plain(value: Any, depth: int) -> object:
    """A tuple names a type that Python's own do not show."""
    if depth > _MAX_DEPTH:
        raise InvalidInputError(f"it is nested over {_MAX_DEPTH} deep; give a flatter value")
    match value := _from_library(value):
        case None | bool() | str() | bytes():
            return value
        case Integral():
            return int(value) if -(2**63) <= int(value) < 2**63 else _decimal(Decimal(int(value)))
        case Decimal():
            return _decimal(value)
        case Real():
            return float(value)
        case datetime() if value.utcoffset() is not None:
            return "instant", (value - EPOCH.replace(tzinfo=timezone.utc)) // _MICROSECOND
        case datetime():
            return "local time", (value - EPOCH) // _MICROSECOND
        case date():
            return "date", (value - EPOCH.date()).days
        case time(tzinfo=None):
            return "time of day", (datetime.combine(EPOCH, value) - EPOCH) // _MICROSECOND
        case timedelta():
            return "span", value // _MICROSECOND
        case bytearray() | memoryview():
            return bytes(value)
        case UUID():
            return str(value)
        case Mapping() if value and all(isinstance(key, str) for key in value):
            return {key: _plain(member, depth + 1) for key, member in value.items()}
        case Mapping():
            raise TypeError(
                "a dict is bound as a struct; give it one or more keys, all of them text"
            )
        case Sequence() | set() | frozenset():
            return [_plain(item, depth + 1) for item in value]
    raise TypeError(f"SQL has no type for {value!r}; give a number, text, a time, a list or a dict")


def _from_library(value: Any) -> Any:
    """Python's own value, for one of numpy's, pandas's, Polars's or pyarrow's."""
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NaT or value is pandas.NA):
        return None
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic | numpy.ndarray):
        # Nanoseconds would come as plain integers.
        is_fine = value.dtype.kind in "mM" and value.dtype.name.endswith(("ns]", "ps]"))
        return (value.astype(f"{value.dtype.kind}8[us]") if is_fine else value).tolist()
    for method in ("as_py", "to_pylist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _decimal(value: Decimal) -> tuple[str, str, int, int]:
    text = f"{value:f}"
    whole, _, places = text.lstrip("-0").partition(".")
    if not value.is_finite() or len(whole + places) > _MAX_DIGITS:
        raise InvalidInputError(f"{value} does not fit a decimal of 38 digits; give a float")
    return "decimal", text, len(whole + places) or 1, len(places)
