"""A table as a pyarrow dataset, whose columns and filter DuckDB and pyarrow push down."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from photic._pushdown import ANY_ROW, Column, Condition, Constant, Scannable
from photic._result import with_plain_strings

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
_REFUSAL = "/a Delta table has no fragments; call its scanner() or to_table() first"


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """Reads a Delta table at one version. Every way to its rows goes through `scanner`."""

    def __init__(self, table: Scannable) -> None:
        self._table, self._kinds = table, table._kinds()
        schema = with_plain_strings(pa.schema(table._scan(list(self._kinds), "false", {})))
        # Arrow's C++ reads fragments and knows nothing of `scanner`. It must fail, and not find no rows.
        refusal = ds.ParquetFileFormat().make_fragment(_REFUSAL, LocalFileSystem())
        super().__init__([refusal], schema, refusal.format, refusal.filesystem)

    def scanner(self, columns: Any = None, filter: Any = None, **options: Any) -> ds.Scanner:
        condition, nodes = Condition(self._kinds), _nodes(filter, self.schema)
        read = list(self._kinds)
        if isinstance(columns, list) and nodes is not None:
            mentioned = [value for kind, value in nodes if kind == "field_ref"]
            read = [it for it in read if it in columns or it in mentioned] or read[:1]
        where = condition.join("and", [_part(iter(nodes), condition)]) if nodes else ANY_ROW
        schema = pa.schema(map(self.schema.field, read))
        rows = pa.RecordBatchReader.from_stream(self._table._scan(read, where, condition.values))
        return ds.Scanner.from_batches(rows.cast(schema), columns=columns, filter=filter, **options)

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


def _part(nodes: Iterator[tuple[str, Any]], condition: Condition) -> object:
    """A column, a constant, a call's options or the text of a condition. None for anything else."""
    match next(nodes):
        case "field_ref", name:
            return Column(name)
        case "nested_field_ref", steps:
            for _ in range(int(steps)):
                next(nodes)
        case "literal", value if getattr(value.type, "unit", "us") != "ns":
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
        case "is_in", [column, options] if not hasattr(options["value_set"].type.value_type, "unit"):
            return condition.among(column, options["value_set"].as_py())
        # DuckDB's IN is NULL for NULL.
        case "if_else", [_, str(then), Constant(None)]:
            return then
    return None
