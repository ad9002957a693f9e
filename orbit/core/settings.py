"""The settings, as plain validated data. `orbit.config` finds and merges their sources."""

import os
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Price(_Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelSettings(_Section):
    base_url: str | None = None
    model: str | None = None
    context_window: PositiveInt | None = None
    api_key_env: str | None = None
    timeout_s: PositiveFloat = 1800
    provider: Literal["deepseek", "zai", "openrouter", "openai", "anthropic", "gemini", "xai"] | None = None
    """Whose API is at `base_url`, where the host does not tell: behind a proxy, say."""
    price: Price | None = None


class CloudSettings(ModelSettings):
    timeout_s: PositiveFloat = 120


class Models(_Section):
    local: ModelSettings = Field(default_factory=ModelSettings)
    reviewer: ModelSettings | None = None
    summarizer: CloudSettings | None = None
    advisor: CloudSettings | None = None


class SearchSettings(_Section):
    base_url: str | None = None
    provider: Literal["zai", "searxng"] | None = None
    api_key_env: str | None = None
    results: Annotated[int, Field(ge=1, le=10)] = 3
    price_usd: NonNegativeFloat | None = None
    """For one search."""
    timeout_s: PositiveFloat = 20


class KnowledgeSettings(_Section):
    kb: str | None = None


class Budget(_Section):
    max_cost_usd: NonNegativeFloat = 0.25
    max_tokens: PositiveInt | None = None
    cloud: bool = True


Level = Literal["L0", "L1.0", "L1.5", "L1.7", "L1.8", "L2", "L3"]


class LadderSettings(_Section):
    order: tuple[Level, ...] = get_args(Level)
    tries: dict[Level, NonNegativeInt] = Field(default_factory=dict)
    hint_tokens: PositiveInt = 200

    @field_validator("order")
    @classmethod
    def _each_once(cls, order: tuple[Level, ...]) -> tuple[Level, ...]:
        if not order:
            raise ValueError('name at least one level, such as "L0".')
        if twice := next((level for level in order if order.count(level) > 1), None):
            raise ValueError(f"{twice} is listed twice. Give it more rounds under [ladder.tries].")
        return order

    @field_validator("tries", mode="before")
    @classmethod
    def _by_level(cls, tries: Any) -> Any:
        """TOML reads an unquoted `L1.0 = 4` as a table `L1` with the key `0`."""
        if not isinstance(tries, dict):
            return tries
        levels: dict[str, Any] = {}
        for name, value in tries.items():
            parts = value if isinstance(value, dict) else {"": value}
            levels |= {f"{name}.{part}".rstrip("."): rounds for part, rounds in parts.items()}
        if unknown := [name for name in levels if name not in get_args(Level)]:
            raise ValueError(f'"{unknown[0]}" is no level. The levels are {", ".join(get_args(Level))}.')
        return levels


class MemorySettings(_Section):
    recall: bool = True
    learn: bool = True
    moves: tuple[Literal["whole", "function", "feedback"], ...] = ("whole", "function", "feedback")

    @field_validator("moves")
    @classmethod
    def _has_a_move(cls, moves: tuple[str, ...]) -> tuple[str, ...]:
        if not moves:
            raise ValueError("list at least one move.")
        return moves


class ExecutorSettings(_Section):
    mends: bool = True
    prefill: bool = True
    show_tests: bool = True
    samples: PositiveInt = 8


class SandboxSettings(_Section):
    backend: Literal["auto", "none"] = "auto"
    timeout_s: PositiveFloat = 10
    command_timeout_s: PositiveFloat = 120
    memory_mb: PositiveInt = 4096
    max_processes: PositiveInt = max(128, 3 * (os.cpu_count() or 1))
    disk_mb: PositiveInt = 400
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    wrapper: tuple[str, ...] = ()
    allow_ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = ()


class Settings(_Section):
    models: Models = Field(default_factory=Models)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    knowledge: KnowledgeSettings = Field(default_factory=KnowledgeSettings)
    budget: Budget = Field(default_factory=Budget)
    ladder: LadderSettings = Field(default_factory=LadderSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    executor: ExecutorSettings = Field(default_factory=ExecutorSettings)
