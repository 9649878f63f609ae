"""A table as a `LazyFrame`, whose columns, filter and limit Polars pushes down."""

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from photic._pushdown import ANY_ROW, Column, Condition, Constant, Scannable

_COMPARISONS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_CONNECTIVES = {"And": "and", "LogicalAnd": "and", "Or": "or", "LogicalOr": "or"}


def scan(table: Scannable) -> pl.LazyFrame:
    kinds = table._kinds()
    schema = pl.DataFrame(table._scan(list(kinds), "false", {})).schema

    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted, condition, where = columns or list(kinds), Condition(kinds), ANY_ROW
        read = wanted
        if predicate is not None:
            read = list(dict.fromkeys([*wanted, *predicate.meta.root_names()]))
            # Polars takes a limit before it filters.
            where = _where(predicate, condition) if rows is None else ANY_ROW
        for batch in table._scan(read, where, condition.values)._batches():
            frame = pl.DataFrame(batch)
            if rows is not None:
                frame, rows = frame.head(rows), rows - len(frame)
            yield (frame if predicate is None else frame.filter(predicate)).select(wanted)
            if rows is not None and rows <= 0:
                return

    return register_io_source(frames, schema=schema)


def _where(predicate: pl.Expr, condition: Condition) -> str:
    try:
        tree = json.loads(predicate.meta.serialize(format="json"))
        return condition.join("and", [_part(tree, condition)])
    except (pl.exceptions.PolarsError, RecursionError, OverflowError):
        return ANY_ROW


def _part(node: Any, condition: Condition) -> object:
    """A column, a constant or the text of a condition. None for anything else."""
    match node:
        case {"Column": str(name)}:
            return Column(name)
        case {"Literal": _}:
            literal = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
            return _constant(pl.select(literal).to_series())
        case {"BinaryExpr": {"left": left, "op": str(op), "right": right}}:
            parts = [_part(left, condition), _part(right, condition)]
            if op in _COMPARISONS:
                return condition.compare(parts[0], _COMPARISONS[op], parts[1])
            return condition.join(_CONNECTIVES[op], parts) if op in _CONNECTIVES else None
        case {"Function": {"input": inputs, "function": {"Boolean": function}}}:
            return _test(function, [_part(it, condition) for it in inputs], condition)
    return None


def _constant(literal: pl.Series) -> Constant | None:
    if len(literal) != 1 or literal.has_nulls():
        return None
    is_list = isinstance(literal.dtype, pl.List)
    values = literal[0] if is_list else literal
    if values.dtype.is_nested():
        return None
    if isinstance(values.dtype, pl.Datetime | pl.Date):
        # Polars compares in the coarser unit, and Python has no nanoseconds and only some years.
        is_in_micros = getattr(values.dtype, "time_unit", "us") == "us"
        if not (is_in_micros and values.dt.year().is_between(2, 9998).all(ignore_nulls=False)):
            return None
        if getattr(values.dtype, "time_zone", None):
            values = values.dt.convert_time_zone("UTC")
    elif values.dtype.is_temporal():
        return None
    return Constant(values.to_list() if is_list else values[0])


def _test(function: Any, inputs: list[object], condition: Condition) -> str:
    match function, inputs:
        case "IsNull" | "IsNotNull", [column]:
            return condition.null(column, function == "IsNull")
        case {"IsBetween": _}, [column, low, high]:
            return condition.between(column, low, high)
        case {"IsIn": _}, [column, Constant(list(values))]:
            return condition.among(column, values)
    return ANY_ROW
