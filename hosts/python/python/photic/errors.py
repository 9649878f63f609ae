"""What Photic raises. Each message reads "cause; remedy"."""


class PhoticError(Exception):
    """The base of all the others."""


class InvalidInputError(PhoticError, ValueError):
    """The SQL, the rows or an argument is wrong."""


class NotFoundError(PhoticError):
    """There is no such table or version."""


class AlreadyExistsError(PhoticError):
    """A table was to be created where there is one."""


class UnsupportedError(PhoticError):
    """The table or the statement needs something that Photic lacks."""


class PermissionDeniedError(PhoticError):
    """The catalog refused the user."""


class ConflictError(PhoticError):
    """Another writer won. Nothing was changed, and the call can be made again."""


class OutcomeUnknownError(PhoticError):
    """The commit may have landed. Retry it only with a `batch_id`."""


class StorageError(PhoticError):
    """The store failed, or a file in it is damaged. Nothing was changed."""


class OutOfResourcesError(PhoticError):
    """The memory limit is too low, or the spill folder is full. Nothing was changed."""
