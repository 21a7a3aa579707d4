"""Settings, read from CALLIINDEX_* environment variables."""

import difflib
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs
from pydantic import AnyHttpUrl, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from calliindex.errors import UsageError
from calliindex.vocabulary import Search, SiftRecipe

PREFIX = "CALLIINDEX_"


def available_cores() -> int:
    """The cores that this process may use, which in a container is fewer than the host has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def web_address(text: str) -> str:
    """As a browser would spell it, with no slash at its end."""
    if re.fullmatch(r"https?://[^/\s@?#*]+(/[^?#]*)?", text.strip(), re.IGNORECASE):
        with suppress(ValidationError):
            return str(AnyHttpUrl(text.strip())).rstrip("/")
    raise ValueError("it should be like https://example.org, with no wildcard, login or query")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("calliindex"),
        description="Holds SQLite and the index files; by default the user data folder.",
    )
    database_url: SecretStr | None = Field(
        default=None, description="SQLAlchemy URL. Without one, SQLite in the home folder."
    )
    broker_url: SecretStr | None = Field(
        default=None, description="Redis URL. Without one, a command runs its own jobs."
    )
    workers: int = Field(
        default_factory=available_cores,
        ge=1,
        description="Processes that run jobs; by default one a core.",
    )
    provider: str = Field(
        default="cpu", description="Where ONNX Runtime runs the networks, such as `cuda`."
    )
    lease_seconds: float = Field(
        default=30, ge=1, description="How long a silent worker keeps its jobs."
    )
    search: Search = Field(default=Search.IVF, description="The nearest-neighbour index.")
    reindex_minutes: float = Field(
        default=60, gt=0, description="How often beat looks for stale predictions and descriptors."
    )
    sift_recipe: SiftRecipe = Field(
        default=SiftRecipe.UPRIGHT, description="`upright` RootSIFT, or OpenCV's `literal` SIFT."
    )
    filter_k: int = Field(
        default=1,
        ge=0,
        le=100,
        description="Neighbours that must agree to keep a point; 0 keeps all.",
    )
    vote_k: int = Field(default=20, ge=1, le=500, description="Neighbours asked by a query point.")
    vote_threshold: float = Field(
        default=0.4, ge=0, lt=1, description="F: a point votes when its confidence is above this."
    )
    max_file_mb: int = Field(default=2048, ge=1, description="The largest file, in megabytes.")
    max_megapixels: int = Field(default=400, ge=1, description="The largest page.")
    max_pages: int = Field(default=5000, ge=1, description="The most pages in one file.")
    max_archive_ratio: int = Field(
        default=2000, ge=1, description="How many times its own size an archive may expand to."
    )
    max_archive_members: int = Field(
        default=2_000_000, ge=1, description="The most files in one archive."
    )
    max_nesting: int = Field(
        default=8, ge=0, description="The depth of archives in archives, or of IIIF collections."
    )
    settle_seconds: float = Field(
        default=5, ge=0, description="How long a watched file must rest before it is taken."
    )
    http_timeout_seconds: float = Field(
        default=60, gt=0, description="How long a silent IIIF or S3 server is waited for."
    )
    http_requests_per_second: float = Field(
        default=2, gt=0, description="The most requests a second to one IIIF server."
    )
    access_token: SecretStr | None = Field(
        default=None, description="What `serve` asks of every visitor. Needed beyond loopback."
    )
    allowed_hosts: str = Field(
        default="", description="Further names for `serve`, between commas. They need the token."
    )
    max_upload_mb: int = Field(default=200, ge=1, description="The largest request to `serve`.")
    iiif_origins: str = Field(
        default="", description="Sites whose viewers may read the IIIF routes, between commas."
    )
    iiif_base_url: str | None = Field(
        default=None, description="What IIIF ids begin with, when served or exported."
    )

    @field_validator("iiif_origins")
    @classmethod
    def _origins(cls, listed: str) -> str:
        origins = [web_address(one) for one in listed.split(",") if one.strip()]
        if any(one.count("/") > 2 for one in origins):
            raise ValueError("an origin should have no path")
        return ",".join(origins)

    @field_validator("iiif_base_url")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        return url and web_address(url)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("broker_url")
    @classmethod
    def _redis_only(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("redis://", "rediss://")):
            raise ValueError("it should start with redis:// or rediss://")
        return url


def load_settings() -> Settings:
    """Read the environment. A misspelt name is an error: ignoring it would use another library."""
    known = [PREFIX + name.upper() for name in Settings.model_fields]
    for name in os.environ:
        if name.upper().startswith(PREFIX) and name.upper() not in known:
            closest = difflib.get_close_matches(name.upper(), known, n=1, cutoff=0)[0]
            raise UsageError(f"{name} is not a setting; unset it, or did you mean {closest}?")
    try:
        return Settings()
    except ValidationError as error:
        # The value is left out because it may hold a password.
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        raise UsageError(f"Change {PREFIX}{str(first['loc'][0]).upper()}: {cause}.") from None
