"""The rules of each edition. A released row never changes: a new behaviour is a new row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edition:
    number: int
    adds: str
    declared_env: bool
    declared_inputs: bool
    plan_version: int


EDITIONS = {
    edition.number: edition
    for edition in (
        Edition(1, "host commands inherit saggar's environment", False, False, 1),
        Edition(2, "host commands get only declared variables", True, False, 1),
        Edition(3, "tasks get only declared inputs", True, True, 2),
    )
}
DEFAULT = EDITIONS[1]
NEWEST = EDITIONS[max(EDITIONS)]
FIRST_WITH_DECLARED_ENV = next(edition for edition in EDITIONS.values() if edition.declared_env)
FIRST_WITH_DECLARED_INPUTS = next(each for each in EDITIONS.values() if each.declared_inputs)


def edition_of(value: object) -> Edition:
    supported = ", ".join(map(str, EDITIONS))
    if type(value) is not int:
        raise ValueError(
            f"must be a whole number without quotes, as in `edition = {NEWEST.number}`. "
            f"This saggar supports editions {supported}."
        )
    if value not in EDITIONS:
        fix = "Upgrade saggar to run this pack." if value > NEWEST.number else "Choose one of them."
        raise ValueError(f"is {value}, and this saggar supports editions {supported}. {fix}")
    return EDITIONS[value]
