"""`Table.optimize`."""

from collections.abc import Iterable

from photic import _spelling as spell
from photic._engine import engine, whole_number
from photic._filters import Filters, condition
from photic._result import Written
from photic._target import Target


class Optimizer:
    """Moves rows to better files, of `target_size` bytes, in the partitions that pass all filters."""

    def __init__(self, table: Target) -> None:
        self._table = table

    def compact(
        self, partition_filters: Filters | None = None, target_size: int | None = None
    ) -> Written:
        """Joins small files and applies deletion vectors, or clusters a table that asks for it."""
        return self._optimize("", partition_filters, target_size)

    __call__ = compact

    def z_order(
        self,
        columns: str | Iterable[str],
        partition_filters: Filters | None = None,
        target_size: int | None = None,
    ) -> Written:
        """Orders the rows so that a filter on any of `columns` skips most files."""
        return self._optimize(f"zorder by ({spell.names(columns)})", partition_filters, target_size)

    def _optimize(self, order: str, filters: Filters | None, size: int | None) -> Written:
        where = spell.where(condition(filters))
        on = None if size is None else engine().with_file_size(whole_number(size, "target_size"))
        return self._table._change(f"optimize t {where} {order}", on)
