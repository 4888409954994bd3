"""What tokens cost at list prices, from the data that genai-prices bundles."""

import functools
import math
import re

from saggar.agents.adapter import Tokens

_UNDER_ANY_TIER = 100_000


def is_priced(model: str) -> bool:
    return of_response(Tokens(model=model)) is not None


def of_many(tokens: Tokens) -> float | None:
    """For a sum over responses, which must not be priced as one very long prompt."""
    return _price(tokens, max(math.ceil(tokens.input / _UNDER_ANY_TIER), 1))


def of_response(tokens: Tokens) -> float | None:
    return _price(tokens, 1)


@functools.lru_cache(maxsize=4096)
def _price(tokens: Tokens, parts: int) -> float | None:
    if not tokens.model:
        return None
    import genai_prices

    read, written = tokens.cache_read // parts, tokens.cache_write // parts
    usage = genai_prices.Usage(
        input_tokens=max(tokens.input // parts, read + written),
        output_tokens=math.ceil(tokens.output / parts),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    # Some CLIs put the provider first, as in openai/gpt-5 and openai-chat:gpt-5.
    name = re.split("[/:]", tokens.model)[-1]
    try:
        return float(genai_prices.calc_price(usage, name).total_price) * parts
    except LookupError:
        return None
