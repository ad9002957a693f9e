"""The settings, as plain validated data. `orbit.config` finds and merges their sources."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(_Section):
    base_url: str | None = None
    model: str | None = None
    context_window: PositiveInt | None = None
    api_key_env: str | None = None
    timeout_s: PositiveFloat = 1800


class Models(_Section):
    local: ModelSettings = Field(default_factory=ModelSettings)


class SandboxSettings(_Section):
    backend: Literal["auto", "none"] = "auto"
    timeout_s: PositiveFloat = 10
    memory_mb: PositiveInt = 4096
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class Settings(_Section):
    models: Models = Field(default_factory=Models)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
