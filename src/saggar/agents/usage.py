"""What a turn used and cost, from a CLI's totals and from the responses seen on the way."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from saggar.agents import prices
from saggar.agents.adapter import Report, Tokens
from saggar.system.jsondata import Json, is_number

_COUNTS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_tokens": "cache_read",
    "cache_write_tokens": "cache_write",
}


@dataclass(frozen=True)
class Usage:
    """None is unknown, which is never the same as zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None

    def as_json(self) -> Json:
        return {name: count for name, count in asdict(self).items() if count}


@dataclass(frozen=True)
class Ledger:
    """What a conversation has been charged, since some CLIs count from its start."""

    totals: Usage = Usage()
    """The last that the CLI gave."""
    ahead: Usage = Usage()
    """Charged since, for turns that ended before it gave any."""

    @classmethod
    def from_json(cls, record: Json) -> Self:
        return cls(Usage(**record.get("totals", {})), Usage(**record.get("ahead", {})))

    def as_json(self) -> Json:
        ahead = self.ahead.as_json()
        return {"totals": self.totals.as_json()} | ({"ahead": ahead} if ahead else {})


@dataclass(frozen=True)
class Charge:
    usage: Usage
    estimated: bool
    ledger: Ledger


def charge(report: Report, model: str | None, cumulative: Sequence[str], earlier: Ledger) -> Charge:
    """For the turn so far."""
    totals, ahead = asdict(earlier.totals), asdict(earlier.ahead)
    told = {name: _told(report, name) for name in totals}
    runs_on = [n for n in totals if ("cost" if n == "cost_usd" else "tokens") in cumulative]
    share: Json = told | {name: _since(told[name], totals[name], ahead[name]) for name in runs_on}
    responses = list(report.responses.values())
    for name, kind in _COUNTS.items() if responses else ():
        share[name] = max(share[name] or 0, sum(getattr(each, kind) for each in responses))
    cost, estimated = share["cost_usd"], False
    is_whole = report.complete and not report.pending
    # After a turn that was cut short, the CLI's total may or may not hold that turn.
    if cost is None or (responses and (ahead["cost_usd"] or not is_whole)):
        guess = _estimate(Usage(**share), responses, report.model or model)
        if guess is not None and (cost is None or guess > cost):
            share["cost_usd"], estimated = guess, True
    for name in runs_on:
        # A failed turn may report nothing, or zeros, and that does not reset the CLI's totals.
        if told[name] and is_whole:
            totals[name], ahead[name] = told[name], None
        else:
            ahead[name] = round((ahead[name] or 0) + (share[name] or 0), 10)
    return Charge(Usage(**share), estimated, Ledger(Usage(**totals), Usage(**ahead)))


def _told(report: Report, name: str) -> Any:
    count = getattr(report, name)
    if not is_number(count) or count < 0:
        return None
    return count if name == "cost_usd" else int(count)


def _since(total: float | None, before: float | None, ahead: float | None) -> float | None:
    # A total that fell has started again.
    if total is None or total < (before or 0):
        return total
    return max(round(total - (before or 0) - (ahead or 0), 10), 0)


def _estimate(share: Usage, responses: list[Tokens], model: str | None) -> float | None:
    """Each response at its own model's price, and the rest of the totals at the turn's model's."""
    if share.input_tokens is None and share.output_tokens is None:
        return None
    model = next((each.model for each in responses if each.model), model)
    rest = {
        kind: (getattr(share, name) or 0) - sum(getattr(each, kind) for each in responses)
        for name, kind in _COUNTS.items()
    }
    costs = [prices.of_many(Tokens(model=model, **rest))]
    for each in responses:
        own = prices.of_response(each)
        costs.append(prices.of_response(replace(each, model=model)) if own is None else own)
    return None if None in costs else round(sum(cost or 0.0 for cost in costs), 10)
