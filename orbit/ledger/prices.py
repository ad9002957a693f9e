"""What tokens cost: the configured price, else the list in genai-prices, else nothing known."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Protocol

from orbit.models.address import parse_address
from orbit.models.base import Usage
from orbit.models.providers import provider_at
from orbit.settings import CloudSettings, Price


class Tariff(Protocol):
    @property
    def known(self) -> bool:
        """If not, its figures serve the budget alone and are never shown as costs."""

    @property
    def source(self) -> str: ...

    def cost(self, usage: Usage) -> float: ...

    def worst(self, prompt: int, output: int) -> float: ...


@dataclass(frozen=True)
class Flat:
    price: Price
    source: str
    fee: float = 0
    """For each request."""
    known: bool = True

    def cost(self, usage: Usage) -> float:
        price, fresh = self.price, usage.prompt_tokens - usage.cached_tokens
        cached = usage.cached_tokens * (price.input if price.cached is None else price.cached)
        tokens = fresh * price.input + cached + usage.completion_tokens * price.output
        return usage.requests * self.fee + tokens / 1e6

    def worst(self, prompt: int, output: int) -> float:
        return self.cost(Usage(1, prompt, output))


FREE = Flat(Price(input=0, output=0), "it runs on this machine")
ASSUMED = Flat(Price(input=5, output=25), "assumed", known=False)
"""A dear model's price, so that the cap still stops a model whose own is not known."""


@dataclass(frozen=True)
class Listed:
    model: str
    provider: str
    known: bool = True

    @property
    def source(self) -> str:
        return f"genai-prices, as {self.provider} sells it"

    def cost(self, usage: Usage, when: datetime | None = None) -> float:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.completion_tokens,
        )
        found = genai_prices.calc_price(
            counts, self.model, provider_id=self.provider, genai_request_timestamp=when
        )
        return float(found.total_price)

    def worst(self, prompt: int, output: int) -> float:
        """Some prices go by the time of day, and may rise before the reply comes."""
        now = datetime.now(UTC)
        return max(self.cost(Usage(1, prompt, output), when) for when in (now, now + timedelta(minutes=30)))


def tariff_for(settings: CloudSettings, model: str, *, embedded: bool) -> Tariff:
    if settings.price:
        return Flat(settings.price, "your settings")
    return FREE if embedded else _listed(settings, model) or ASSUMED


def how_to_price(role: str) -> str:
    return (
        f"ORBIT counts it against the cap at ${ASSUMED.price.input:g} for a million tokens in and "
        f"${ASSUMED.price.output:g} out. Set price = {{ input = ..., output = ... }} under [models.{role}], "
        "with zeros if it is free."
    )


def _listed(settings: CloudSettings, model: str) -> Listed | None:
    """By the seller's address; else by its name; else, behind a proxy or a gateway, by the model's alone."""
    import genai_prices  # slow to import, so only once the cloud is needed

    price_of = partial(
        genai_prices.calc_price, genai_prices.Usage(input_tokens=1000, output_tokens=1000), model
    )
    lookups = [price_of]
    if settings.base_url:
        address = parse_address(settings.base_url)
        provider = provider_at(address, settings.provider)
        lookups = [
            partial(price_of, provider_api_url=address.apis[0]),
            partial(price_of, provider_id=provider.price_list if provider else None),
        ]
    for lookup in lookups:
        try:
            found = lookup()
        except LookupError:
            continue
        # A model that is listed without prices comes to 0, which is not the same as free.
        return Listed(model, found.provider.id) if found.total_price or model.endswith(":free") else None
    return None
