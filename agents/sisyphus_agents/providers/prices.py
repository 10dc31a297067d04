"""Prices and context windows: the user's own, else those that genai-prices ships."""

from functools import cache
from typing import TYPE_CHECKING

from sisyphus_agents.config.addresses import is_local
from sisyphus_agents.config.schema import ModelFacts, Provider
from sisyphus_agents.protocol.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo
    from genai_prices.types import Provider as Seller

    Listing = tuple[Seller, ModelInfo]


def listing(name: str, provider: Provider, maker: str) -> "Listing | None":
    """`maker` sells the model itself, and sets the price behind a gateway that is not listed."""
    public = provider.base_url.startswith("https:") and not is_local(provider.base_url)
    sellers = [(provider.prices, ""), ("", provider.base_url if public else ""), (maker, "")]
    return next((found for seller in sellers if any(seller) and (found := _find(name, *seller))), None)


@cache
def _find(name: str, seller: str, url: str) -> "Listing | None":
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, seller or None, url or None)
    except LookupError:
        return None


def cost(usage: Usage, facts: ModelFacts, listed: "Listing | None") -> float | None:
    read = min(usage.cache_read, usage.input)
    given = made = None
    if listed:
        import genai_prices

        written = min(usage.cache_write, usage.input - read)
        tokens = genai_prices.Usage(
            input_tokens=usage.input, output_tokens=usage.output, cache_read_tokens=read, cache_write_tokens=written
        )
        price = listed[1].calc_price(tokens, listed[0])
        given, made = float(price.input_price), float(price.output_price)
    if facts.input_price is not None:
        cached = facts.input_price if facts.cached_input_price is None else facts.cached_input_price
        given = ((usage.input - read) * facts.input_price + read * cached) / 1e6
    if facts.output_price is not None:
        made = usage.output * facts.output_price / 1e6
    return None if given is None or made is None else given + made
