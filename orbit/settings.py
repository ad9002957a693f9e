"""The settings, as plain validated data. `orbit.config` finds and merges their sources."""

from typing import Annotated, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(_Section):
    base_url: str | None = None
    model: str | None = None
    context_window: PositiveInt | None = None
    api_key_env: str | None = None
    timeout_s: PositiveFloat = 1800


class Price(_Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None


class CloudSettings(ModelSettings):
    timeout_s: PositiveFloat = 120
    price: Price | None = None


class Models(_Section):
    local: ModelSettings = Field(default_factory=ModelSettings)
    reviewer: ModelSettings | None = None
    summarizer: CloudSettings | None = None
    advisor: CloudSettings | None = None


class Budget(_Section):
    max_cost_usd: NonNegativeFloat = 0.25
    max_tokens: PositiveInt | None = None
    cloud: bool = True


Level = Literal["L0", "L1.0", "L1.5", "L1.7", "L1.8", "L2", "L3"]


class LadderSettings(_Section):
    order: tuple[Level, ...] = get_args(Level)
    tries: dict[Level, NonNegativeInt] = Field(default_factory=dict)
    hint_tokens: PositiveInt = 200


class MemorySettings(_Section):
    recall: bool = True
    learn: bool = True
    moves: tuple[Literal["whole", "function", "feedback"], ...] = ("whole", "function", "feedback")


class ExecutorSettings(_Section):
    mends: bool = True
    prefill: bool = True


class SandboxSettings(_Section):
    backend: Literal["auto", "none"] = "auto"
    timeout_s: PositiveFloat = 10
    memory_mb: PositiveInt = 4096
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    wrapper: tuple[str, ...] = ()
    allow_ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = ()


class Settings(_Section):
    models: Models = Field(default_factory=Models)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    budget: Budget = Field(default_factory=Budget)
    ladder: LadderSettings = Field(default_factory=LadderSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    executor: ExecutorSettings = Field(default_factory=ExecutorSettings)
