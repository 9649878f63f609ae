"""A table as a pyarrow dataset, whose columns and filter DuckDB and pyarrow push down."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from photic._pushdown import ANY_ROW, Column, Condition, Constant, Scannable
from photic._result import with_plain_strings
from photic.errors import UnsupportedError

_COMPARISONS = {
    "equal": "=",
    "not_equal": "<>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_CONNECTIVES = {"and": "and", "and_kleene": "and", "or": "or", "or_kleene": "or"}
_END = object()
_REFUSAL = "a Delta table has no fragments; call its scanner() or to_table() first"


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """Reads a Delta table at one version. Every way to its rows goes through `scanner`."""

    def __init__(self, table: Scannable, where: str | None = None, filter: Any = None) -> None:
        """Its rows are those that pass both `where`, in SQL, and pyarrow's `filter`."""
        self._table, self._kinds, self._where, self._filter = table, table._kinds(), where, filter
        schema = with_plain_strings(pa.schema(table._scan(list(self._kinds), "false", {})))
        # Arrow's C++ reads fragments and knows nothing of `scanner`. It must fail, and not find no rows.
        refusal = ds.ParquetFileFormat().make_fragment(f"/{_REFUSAL}", LocalFileSystem())
        super().__init__([refusal], schema, refusal.format, refusal.filesystem)

    def scanner(self, columns: Any = None, filter: Any = None, **options: Any) -> ds.Scanner:
        filter, condition = self._and(filter), Condition(self._kinds)
        read, nodes = list(self._kinds), _nodes(filter, self.schema)
        if isinstance(columns, list) and nodes is not None and set(columns) <= set(read):
            mentioned = [value for kind, value in nodes if kind == "field_ref"]
            read = [it for it in read if it in columns or it in mentioned] or read[:1]
        pushed = condition.join("and", [_whole(nodes, condition)])
        where = f"{self._where} and {pushed}" if self._where else pushed
        schema = pa.schema(map(self.schema.field, read))
        rows = pa.RecordBatchReader.from_stream(self._table._scan(read, where, condition.values))
        return ds.Scanner.from_batches(rows.cast(schema), columns=columns, filter=filter, **options)

    def filter(self, expression: Any) -> "Dataset":
        return Dataset(self._table, self._where, self._and(expression))

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Any:
        return self.scanner(*arguments, **options).to_batches()

    def head(self, rows: int, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).head(rows)

    def take(self, indices: Any, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).take(indices)

    def count_rows(self, filter: Any = None, **options: Any) -> int:
        return int(self.scanner([], filter, **options).count_rows())

    def sort_by(self, *arguments: Any, **options: Any) -> Any:
        return _in_memory(self).sort_by(*arguments, **options)

    def join(self, right_dataset: Any, *arguments: Any, **options: Any) -> Any:
        return _in_memory(self).join(_in_memory(right_dataset), *arguments, **options)

    def get_fragments(self, filter: Any = None) -> Any:
        raise UnsupportedError(_REFUSAL)

    @property
    def files(self) -> Any:
        raise UnsupportedError("its files may hold deleted rows; see the table's file_uris()")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Dataset, (self._table, self._where, self._filter)

    def _and(self, filter: Any) -> Any:
        if not isinstance(filter, ds.Expression | None):
            raise TypeError(f"the filter is a {type(filter).__name__}; give a pyarrow expression")
        if filter is None or self._filter is None:
            return self._filter if filter is None else filter
        return self._filter & filter


def _in_memory(dataset: Any) -> Any:
    return ds.dataset(dataset.to_table()) if isinstance(dataset, Dataset) else dataset


def _nodes(filter: Any, columns: pa.Schema) -> list[tuple[str, Any]] | None:
    """An expression in prefix order, as Arrow pickles it. None if it cannot be read so."""
    if filter is None:
        return []
    try:
        file = pa.ipc.open_file(filter.__reduce__()[1][0])
    except pa.ArrowException:
        return None
    if not all(name.isprintable() for name in columns.names):
        return None
    # The nodes are metadata with repeated keys, which only its text keeps.
    text = file.schema.to_string(truncate_metadata=False).partition("-- schema metadata --\n")[2]
    pairs = [line.partition(": ")[::2] for line in text.splitlines()]
    constants, has_value = file.get_batch(0).columns, ("literal", "options")
    return [(it, constants[int(at[1:-1])][0] if it in has_value else at[1:-1]) for it, at in pairs]


def _whole(nodes: list[tuple[str, Any]] | None, condition: Condition) -> object:
    try:
        return _part(iter(nodes), condition) if nodes else ANY_ROW
    # A filter may be deeper than Python's stack, or have a date beyond Python's years.
    except (RecursionError, OverflowError):
        return ANY_ROW


def _is_exact(of: pa.DataType) -> bool:
    """Whether Python's values of this type are the whole of Arrow's."""
    if pa.types.is_dictionary(of):
        return _is_exact(of.value_type)
    return getattr(of, "unit", "us") != "ns" and not pa.types.is_date64(of)


def _part(nodes: Iterator[tuple[str, Any]], condition: Condition) -> object:
    """A column, a constant, a call's options or the text of a condition. None for anything else."""
    match next(nodes):
        case "field_ref", name:
            return Column(name)
        case "nested_field_ref", steps:
            for _ in range(int(steps)):
                next(nodes)
        case "literal", value if not pa.types.is_nested(value.type) and _is_exact(value.type):
            return Constant(value.as_py())
        case "options", options:
            return options
        case "end", _:
            return _END
        case "call", name:
            return _call(name, list(iter(lambda: _part(nodes, condition), _END)), condition)
    return None


def _call(name: str, arguments: list[Any], condition: Condition) -> object:
    match name, arguments:
        case _, [left, right] if name in _COMPARISONS:
            return condition.compare(left, _COMPARISONS[name], right)
        case _ if name in _CONNECTIVES:
            return condition.join(_CONNECTIVES[name], arguments)
        case "is_valid", [column]:
            return condition.null(column, False)
        case "is_null", [column, options] if not options["nan_is_null"].as_py():
            return condition.null(column, True)
        case "is_in", [column, options] if _is_exact(options["value_set"].type.value_type):
            return condition.among(column, options["value_set"].as_py())
        # DuckDB's IN is NULL for NULL.
        case "if_else", [_, str(then), Constant(None)]:
            return then
    return None
