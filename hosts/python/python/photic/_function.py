"""A UDF: a function of Python's, between the arrays that SQL has and the types that it declares."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from photic import _native
from photic._engine import stream_of
from photic.errors import InvalidInputError

# Arrow would cast between these too, as from text to numbers, and so hide a mistake.
_FAMILIES = {
    "number": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    "text": (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view),
    "boolean": (pa.types.is_boolean,),
    "date": (pa.types.is_date,),
    "timestamp": (pa.types.is_timestamp,),
    "duration": (pa.types.is_duration,),
    "time": (pa.types.is_time,),
}


class Function:
    """What the native half calls, on any of its threads."""

    failure: Exception | None = None
    """What it last raised. Only the text of that passes through the query."""

    def __init__(
        self, call: Callable[..., Any], parameters: Sequence[pa.DataType], returns: pa.DataType
    ) -> None:
        if not callable(call):
            raise TypeError(f"{call!r} cannot be called; give a function")
        if not isinstance(parameters, list | tuple):
            raise TypeError(f"parameters is {parameters!r}; give a list, as in [pyarrow.int64()]")
        for given in (*parameters, returns):
            if not isinstance(given, pa.DataType):
                raise TypeError(f"{given!r} is no type of Arrow's; give one like pyarrow.int64()")
        if not parameters:
            raise InvalidInputError("it could not tell how many values to return; add a parameter")
        self._call, self._parameters, self._returns = call, tuple(parameters), returns

    def no_result(self) -> _native.Batches:
        return _batches(pa.nulls(0, self._returns))

    def __call__(self, arguments: _native.Batches) -> _native.Batches:
        try:
            batch = pa.RecordBatchReader.from_stream(arguments).read_next_batch()
            given = enumerate(zip(batch.columns, self._parameters, strict=True), 1)
            arrays = [_cast(array, to, f"argument {nth}") for nth, (array, to) in given]
            result = _cast(self._as_array(self._call(*arrays)), self._returns, "its result")
            if len(result) != len(batch):
                raise ValueError(f"it gave {len(result)} values for {len(batch)} rows")
            # A copy, since to free numpy's memory takes the GIL, on whichever thread is last with it.
            return _batches(pa.concat_arrays([result]))
        except Exception as failure:
            self.failure = failure
            raise

    def _as_array(self, result: Any) -> pa.Array:
        if isinstance(result, pa.ChunkedArray):
            return result.combine_chunks()
        if isinstance(result, pa.Array):
            return result
        if isinstance(result, str | bytes | dict | set | pa.Scalar) or not hasattr(
            result, "__len__"
        ):
            raise TypeError(f"it gave a {type(result).__name__}, not an array with a value a row")
        if hasattr(result, "__arrow_c_stream__"):
            return pa.chunked_array(result).combine_chunks()
        if pa.types.is_integer(self._returns):
            # Told the type, pyarrow would drop the fractions of floats. NaN is numpy's NULL.
            return pa.array(result, from_pandas=True)
        return pa.array(result, self._returns if isinstance(result, list | tuple) else None)


def _cast(array: pa.Array, to: pa.DataType, what: str) -> pa.Array:
    """Refuses a value that `to` cannot hold, such as 1.5 as an integer."""
    if array.type == to:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), to)
    if pa.types.is_dictionary(array.type):
        return _cast(
            array.dictionary.cast(_plain(array.type.value_type)).take(array.indices), to, what
        )
    if _family(array.type) != _family(to):
        raise TypeError(f"{what} is {_plain(array.type)}, but is declared as {to}")
    if pa.types.is_integer(array.type) and pa.types.is_decimal(to):
        # Arrow asks for room for every integer of the type, and not just for these.
        array = array.cast(pa.decimal128(38))
    return array.cast(to)


def _plain(of: pa.DataType) -> pa.DataType:
    return pa.string() if pa.types.is_string_view(of) else of


def _family(of: pa.DataType) -> str | None:
    of = of.value_type if pa.types.is_dictionary(of) else of
    return next((name for name, tests in _FAMILIES.items() if any(it(of) for it in tests)), None)


def _batches(array: pa.Array) -> _native.Batches:
    return _native.Batches(stream_of(pa.table([array], ["result"]), "the result"))


@atexit.register
def _wait_for_calls(process: int = os.getpid()) -> None:
    """A query that was left unread, or cancelled, may still be in a function."""
    if process == os.getpid():
        _native.stop_functions()
