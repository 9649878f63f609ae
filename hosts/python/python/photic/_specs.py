"""What the native half is given. It reads these by their attributes' names."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Script:
    text: str
    # Each is a `_native.Parameter`.
    parameters: Mapping[str, object] = field(default_factory=dict)
    # A result of up to this size is kept, and can be read again.
    kept_bytes: int = 64 << 20
    is_one_statement: bool = True


@dataclass(frozen=True)
class WriteSpec:
    location: str
    storage: dict[str, str] = field(repr=False)
    mode: str
    merge_schema: bool
    partition_by: list[str]
    cluster_by: list[str]
    configuration: dict[str, str]
    predicate: str | None
    target_file_size: int | None
    batch: tuple[str, int] | None


@dataclass(frozen=True)
class StreamSpec:
    source: str
    target: str
    storage: dict[str, str] = field(repr=False)
    sql: str
    app_id: str
    mode: str
    max_files: int | None
    max_bytes: int | None
    allow_schema_changes: bool
    allow_target_overwrites: bool
    partition_by: list[str]
    configuration: dict[str, str]


@dataclass(frozen=True)
class Settings:
    threads: int | None = None
    memory_limit: int | None = None
    spill_dir: str | None = None
    allow_external_files: bool = False
    partition_time_zone: str | None = None
    catalog: str | None = None
    catalog_token: str | None = field(default=None, repr=False)
    lineage: str | None = None
    user: str | None = None
    dialect: str = "spark"
    progress: bool | None = None
