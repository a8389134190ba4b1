"""Settings, each read from the environment variable STANE_ plus its name in capitals."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import ByteSize, Field, TypeAdapter, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from core.readers import Limits
from store import machine

_MEMORY_FOR_JOBS = 0.75  # the rest is for the API, the database and the system


class Settings(BaseSettings, Limits):
    """docs/operations.md describes them."""

    model_config = SettingsConfigDict(
        env_prefix="STANE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = user_data_path("stane", appauthor=False)
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    lease_seconds: float = Field(30, ge=1, le=86_400)

    worker_processes: int = Field(1, ge=1)
    worker_threads: int | None = Field(None, ge=1)
    max_job_seconds: float = Field(6 * 3600, gt=0)
    max_job_memory_bytes: int | None = Field(None, gt=0)

    max_bytes_per_key: int = Field(20 * 2**30, gt=0)
    max_jobs_per_key: int = Field(1000, ge=1)
    max_uploads_per_key: int = Field(32, ge=1)
    upload_readers: int = Field(2, ge=1)

    @field_validator(
        "max_upload_bytes",
        "max_unpacked_bytes",
        "max_job_memory_bytes",
        "max_bytes_per_key",
        mode="before",
    )
    @classmethod
    def _size(cls, value: Any) -> Any:
        """Take sizes such as 500MB and 2GiB."""
        return value and int(TypeAdapter(ByteSize).validate_python(value))

    @field_validator("database_url")
    @classmethod
    def _database(cls, url: str | None) -> str | None:
        return _checked_url(url, "postgresql://", "postgres://", "postgresql+psycopg://")

    @field_validator("broker_url")
    @classmethod
    def _broker(cls, url: str | None) -> str | None:
        return _checked_url(url, "redis://", "rediss://")

    @property
    def database(self) -> str:
        return self.database_url or self._embedded("stane.db")

    @property
    def broker(self) -> str:
        return self.broker_url or self._embedded("broker.db")

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(include=set(Limits.model_fields)))

    @property
    def threads(self) -> int:
        """The most threads that one worker process uses."""
        return min(self.worker_threads or machine.cores(), machine.cores())

    @property
    def job_memory(self) -> int:
        share = machine.memory() * _MEMORY_FOR_JOBS / self.worker_processes
        return self.max_job_memory_bytes or int(share)

    def _embedded(self, name: str) -> str:
        return f"{SQLITE}{self.data_dir.expanduser().absolute() / name}"


SQLITE = "sqlite:///"


def sqlite_file(url: str) -> Path | None:
    """The file behind an SQLite URL. The rest of the URL is its path, with nothing escaped."""
    return Path(url.removeprefix(SQLITE)) if url.startswith(SQLITE) else None


def _checked_url(url: str | None, *schemes: str) -> str | None:
    """No message quotes the URL, which may hold a password."""
    if url is None:
        return None
    if file := sqlite_file(url):
        if file.name in ("", ":memory:"):
            raise ValueError("must name a file, since several processes share it")
    elif not url.startswith(schemes):
        raise ValueError(f"must start with {schemes[0]} or {SQLITE}")
    else:
        try:
            _ = urlsplit(url).port
        except ValueError:
            raise ValueError(
                "has no valid host and port. In a password, write / ? # @ as %2F %3F %23 %40"
            ) from None
    return url
