"""A table's data files, as its log lists them."""

from photic import _native
from photic import _spelling as spell
from photic._engine import engine
from photic._filters import Filters, condition
from photic._parameters import bound
from photic._result import Result
from photic._specs import Script


class Files:
    def __init__(self, table: _native.Table) -> None:
        self._folder, self._listing = table.location().rstrip("/") + "/", table.files()
        names = self._query("select * from f limit 0").columns
        self._partition_columns = [it.partition(".")[2] for it in names if "." in it]

    def uris(self, filters: Filters | None) -> list[str]:
        return [uri for (uri,) in self._passing("`(uri)`", filters).fetchall()]

    def partitions(self, filters: Filters | None) -> list[dict[str, str | None]]:
        if not (columns := self._partition_columns):
            return []
        texts = (f"cast({spell.name(it)} as string) p{at}" for at, it in enumerate(columns))
        rows = self._passing(f"distinct {', '.join(texts)}", filters).fetchall()
        return [dict(zip(columns, row, strict=True)) for row in sorted(rows, key=str)]

    def add_actions(self) -> Result:
        path = (
            "case when starts_with(uri, :folder) then substr(uri, length(:folder) + 1) else uri end"
        )
        partitions = (f"partition.{it}" for it in self._partition_columns)
        others = spell.names(["size_bytes", "modification_time", "num_records", *partitions])
        return self._query(f"select {path} as path, {others} from f", folder=self._folder)

    def _passing(self, chosen: str, filters: Filters | None) -> Result:
        """In `chosen` and `filters`, the partition columns have the table's names for them."""
        own = (
            f"{spell.name('partition.' + it)} {spell.name(it)}" for it in self._partition_columns
        )
        files = f"select {', '.join(['uri `(uri)`', *own])} from f"
        return self._query(f"select {chosen} from ({files}) f {spell.where(condition(filters))}")

    def _query(self, query: str, **params: object) -> Result:
        return Result(engine().sql(Script(query, bound(params)), {"f": self._listing}, {})[0])
