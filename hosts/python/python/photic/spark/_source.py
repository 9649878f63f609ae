"""The data source. Spark pickles it, and calls each method in whichever process it likes."""

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from photic.errors import UnsupportedError
from photic.spark._read import Reader
from photic.spark._write import Writer


class PhoticSource(DataSource):
    # Made by `schema`, which Spark calls once for a DataFrame, so all its queries see one version.
    _reader: Reader | None = None

    @classmethod
    def name(cls) -> str:
        return "photic"

    def schema(self) -> StructType:
        self._reader = Reader(self.options)
        return self._reader.schema

    def reader(self, schema: StructType) -> Reader:
        return (self._reader or Reader(self.options)).expecting(schema)

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        return Writer(self.options, schema, overwrite)


class NeverOverwriting(PhoticSource):
    """For a session that expects an overwrite to spare the partitions that get no rows."""

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        if overwrite:
            cause = "Photic overwrites whole tables, but partitionOverwriteMode is dynamic"
            raise UnsupportedError(f"{cause}; set it to static, and register Photic again")
        return super().writer(schema, overwrite)
