"""Query and change Delta Lake tables. Rows come and go as Arrow data, without copies."""

from photic._connection import Connection, connect
from photic._engine import configure
from photic._merge import Merge
from photic._native import VERSION as __version__
from photic._result import Result, Written
from photic._statements import convert, sql, write
from photic._stream import Stream
from photic._table import Detail, Table
from photic.errors import (
    AlreadyExistsError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    OutOfResourcesError,
    PermissionDeniedError,
    PhoticError,
    StorageError,
    UnsupportedError,
)

__all__ = [
    "AlreadyExistsError",
    "ConflictError",
    "Connection",
    "Detail",
    "InvalidInputError",
    "Merge",
    "NotFoundError",
    "OutOfResourcesError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "PhoticError",
    "Result",
    "StorageError",
    "Stream",
    "Table",
    "UnsupportedError",
    "Written",
    "__version__",
    "configure",
    "connect",
    "convert",
    "sql",
    "write",
]
