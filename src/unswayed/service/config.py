"""The service's TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import pydantic

from unswayed.bandits.learners.base import Learner
from unswayed.core.errors import InputError
from unswayed.core.validation import explain
from unswayed.online.arms import Arm, check_arms
from unswayed.online.durable.address import is_url
from unswayed.online.durable.host import Pace
from unswayed.online.events import learner_from
from unswayed.online.settings import Settings

_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,99}", re.ASCII)  # safe in a URL and as a file's name


class PolicyConfig(pydantic.BaseModel, extra="allow"):
    """A `[policies.NAME]` table. Its other keys are the settings of `Policy.open`."""

    learner: Annotated[Learner, pydantic.PlainValidator(learner_from)]
    arms: list[Arm]

    @pydantic.field_validator("arms", mode="before")
    @classmethod
    def _check_arms(cls, arms: Any) -> list[Arm]:
        return check_arms(arms)

    @property
    def settings(self) -> dict[str, Any]:
        """TOML has no None, so `source_limit = false` lifts the limit."""
        given = dict(self.model_extra or {})
        if given.get("source_limit") is False:
            given["source_limit"] = None
        return given


class Config(pydantic.BaseModel, extra="forbid"):
    host: Annotated[str, pydantic.Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, pydantic.Field(ge=0, lt=2**16, strict=True)] = 8000
    database: Annotated[str, pydantic.Field(repr=False)] = "."
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    max_body: pydantic.PositiveInt = 2**21  # bytes
    policies: Annotated[dict[str, PolicyConfig], pydantic.Field(min_length=1)]


def load_config(path: Path) -> Config:
    """Paths in the file are taken from its folder. `UNSWAYED_DATABASE` overrides `database`."""
    try:
        config = Config(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except pydantic.ValidationError as error:
        raise explain(error, str(path), Config.model_fields) from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    for name, policy in config.policies.items():
        if not _NAME.fullmatch(name):
            raise InputError(f"{path}: a policy's name is letters, digits, - and _, not {name!r}")
        try:
            Pace.taken_from(settings := policy.settings)
            Settings.checked(**settings)
        except InputError as error:
            raise InputError(f"{path}, policies.{name}: {error}") from None
    if not is_url(config.database):
        config.database = str(path.parent / config.database)
    config.database = os.environ.get("UNSWAYED_DATABASE") or config.database
    if config.tls_key and not config.tls_certificate:
        raise InputError(f"{path}: tls_key needs a tls_certificate")
    config.tls_certificate = config.tls_certificate and path.parent / config.tls_certificate
    config.tls_key = config.tls_key and path.parent / config.tls_key
    return config
