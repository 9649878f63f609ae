"""What the benchmark's tables hold, so that each answer is known without asking an engine."""

from datetime import date, timedelta

# The large table has this many rows in each file, and files in each day's partition.
ROWS_A_FILE = 1000
FILES_A_DAY = 1000

# Its checkpoint is of this version. Photic writes its next at version 10.
CHECKPOINT_VERSION = 8

# The remote table has a checkpoint, and then some commits.
REMOTE_FILES = 100
REMOTE_COMMITS_AFTER_CHECKPOINT = 5

# `orders` is there twice, in the order of its key: in large files and in small ones.
LARGE_FILES = 100
SMALL_FILES = 1000


def day_of(file: int) -> date:
    return date(2020, 1, 1) + timedelta(days=file // FILES_A_DAY)


def amount_of(row: int) -> int:
    return row * 7919 % 100_003


def wanted_row(files: int) -> int:
    """The row that the point queries look for."""
    return files * ROWS_A_FILE * 5 // 7
