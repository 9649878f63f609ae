"""The data source. Spark pickles it, and calls each method in whichever process it likes."""

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from photic.errors import InvalidInputError
from photic.spark._read import Reader
from photic.spark._session import Registration
from photic.spark._write import Writer


class PhoticSource(DataSource):
    registration = Registration()

    # Made by `schema`, which Spark calls once for a DataFrame, so all its queries see one version.
    _reader: Reader | None = None

    @classmethod
    def name(cls) -> str:
        return "photic"

    def schema(self) -> StructType:
        self._reader = Reader(self.options, self.registration)
        return self._reader.schema

    def reader(self, schema: StructType) -> Reader:
        if self._reader is None:
            # Its columns would not say which version they were read from.
            raise InvalidInputError(
                "the table has its own schema; give none, and cast after the read"
            )
        return self._reader

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        return Writer(self.options, schema, overwrite, self.registration)
