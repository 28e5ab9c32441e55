"""What a call costs."""

from collections.abc import Mapping

from elroi.config import Price
from elroi.models.interface import Usage, is_simulated


def cost(model: str, usage: Usage, own: Mapping[str, Price]) -> float | None:
    """In dollars, by the user's own prices or else by genai-prices. None where neither knows the model."""
    if is_simulated(model):
        return None
    provider, _, name = model.partition("/")
    if price := own.get(model) or own.get(name) or own.get(f"{provider}/*"):
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        return (
            fresh * price.input
            + usage.cached_tokens * (price.input if price.cached_input is None else price.cached_input)
            + usage.cache_write_tokens * (price.input if price.cache_write is None else price.cache_write)
            + usage.output_tokens * price.output
        ) / 1e6
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return float(genai_prices.calc_price(counts, name, provider_id=provider).total_price)
    except LookupError:
        return None
