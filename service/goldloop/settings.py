"""What the operator sets, all of it through environment variables."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from goldloop.errors import Refusal

# The most bytes in a file of classes.
MAX_YAML = 1_000_000
KEPT_ROUNDS = 20
CACHE_GB = 10


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str
    store_url: str
    redis_url: str | None = None
    # Where people reach the service, when that is not the address a request came to.
    public_url: str | None = None
    # Other names that it answers to.
    hosts: tuple[str, ...] = ()
    # Hub names and folders that a project may choose instead of the default encoders.
    encoders: tuple[str, ...] = ()
    # Whether webhooks may go to addresses that are not on the public internet.
    private_webhooks: bool = False
    # A predictor that the operator runs, and what the service proves itself to it with.
    predictor_url: str | None = None
    predictor_secret: str = ""
    # How many of a project's latest rounds pruning leaves whole.
    kept_rounds: int = KEPT_ROUNDS
    # The most that this machine keeps of a distant store.
    cache_gb: int = CACHE_GB
    # The deployed Modal app that this worker sends items to, for encoding and fine-tuning.
    modal_app: str | None = None

    @property
    def url_file(self) -> Path:
        """Where the server notes its address, for the links that commands print."""
        return self.home / "url"

    @classmethod
    def from_environment(cls) -> Settings:
        def get(name: str) -> str:
            return os.environ.get(f"GOLDLOOP_{name}", "").strip()

        def listed(text: str) -> tuple[str, ...]:
            return tuple(filter(None, map(str.strip, text.split(","))))

        def number(name: str, default: int) -> int:
            if not re.fullmatch(r"[1-9][0-9]{0,8}", text := get(name) or str(default)):
                raise Refusal(f"GOLDLOOP_{name} must be a whole number from 1 to 999999999.")
            return int(text)

        home = Path(get("HOME") or user_data_path("goldloop")).expanduser().resolve()
        return cls(
            home=home,
            database_url=get("DATABASE_URL") or f"sqlite:///{home / 'goldloop.db'}",
            store_url=get("STORE_URL") or str(home / "store"),
            redis_url=get("REDIS_URL") or None,
            public_url=get("PUBLIC_URL").rstrip("/") or None,
            private_webhooks=get("PRIVATE_WEBHOOKS").lower() in ("1", "true", "yes"),
            predictor_url=get("PREDICTOR_URL") or None,
            predictor_secret=get("PREDICTOR_SECRET"),
            kept_rounds=number("KEPT_ROUNDS", KEPT_ROUNDS),
            cache_gb=number("CACHE_GB", CACHE_GB),
            modal_app=get("MODAL_APP") or None,
            hosts=listed(get("HOSTS").lower()),
            encoders=listed(get("ENCODERS")),
        )
