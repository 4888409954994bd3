"""What `land` has put on branches: so it knows its own, and a run knows work that went home."""

from dataclasses import asdict, dataclass

from saggar.engine.record.result import Result
from saggar.engine.record.state_folder import StateFolder
from saggar.system import files, jsonl
from saggar.system.errors import Refused

VERSION = 1
_FILE = "landings.jsonl"


@dataclass(frozen=True)
class Landing:
    at: str
    """The workspace's commit."""
    commit: str
    """The source's commit that has the same kept changes."""
    onto: str | None = None
    """Where the changes were made again, alone, on another commit than the run's first: that."""


def read(folder: StateFolder, place: str) -> list[Landing]:
    """Those of one repository of the workspace, oldest first."""
    records = list(jsonl.read(folder.landed / _FILE))
    if any(record.get("v") != VERSION for record in records):
        raise Refused(f"{folder.landed / _FILE} is from a later saggar. Upgrade saggar.")
    own = (each for each in records if each["place"] == place)
    return [Landing(each["at"], each["commit"], each.get("onto")) for each in own]


def have(folder: StateFolder, result: Result) -> bool:
    """Whether all of it is on a branch."""
    moved = {place: at for place, at in result.best.items() if at != result.base[place]}
    return bool(moved) and all(at in {e.at for e in read(folder, p)} for p, at in moved.items())


def add(folder: StateFolder, place: str, landing: Landing) -> None:
    files.make_private_folder(folder.landed)
    jsonl.append(folder.landed / _FILE, {"v": VERSION, "place": place, **asdict(landing)})
