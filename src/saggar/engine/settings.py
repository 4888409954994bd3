"""The parameters and the variant that a run began with, which hold for as long as it does."""

import json

from saggar.engine.record.events import Started
from saggar.engine.record.log import read_events
from saggar.engine.record.state_folder import StateFolder
from saggar.pack.load import reloaded
from saggar.pack.model import Pack
from saggar.system import files
from saggar.system.errors import Refused

_FILE = "params.json"


def save(pack: Pack, folder: StateFolder) -> None:
    """Apart from the log, which would mask them."""
    params = pack.plan.params
    if params.declared:
        record = {"version": 1, "supplied": params.supplied, "values": params.values}
        files.write_atomically(folder.private / _FILE, json.dumps(record).encode(), mode=0o600)


def as_begun(pack: Pack, folder: StateFolder) -> Pack:
    """The pack as its last run read it. What is given again must be the same."""
    starts = (event for event, _ in read_events(folder.log) if isinstance(event, Started))
    if not (start := next(starts, None)):
        return pack
    if pack.plan.params.declared or pack.manifest.variant:
        pack = _with_its_settings(pack, folder, start)
    return pack if start.sources is None else pack.as_a_copy(start.sources)


def _with_its_settings(pack: Pack, folder: StateFolder, start: Started) -> Pack:
    path, fix = folder.private / _FILE, "Leave it out, or start a new run with --fresh."
    if pack.variant not in (None, start.variant):
        began = f"--variant {start.variant}" if start.variant else "no --variant"
        raise Refused(f"This run began with {began}, and a resume cannot change that. {fix}")
    record = json.loads(path.read_bytes()) if path.exists() else {"supplied": {}, "values": {}}
    pack = reloaded(pack, record["supplied"] | dict(pack.plan.params.supplied), start.variant)
    now = pack.plan.params.values
    if changed := [
        name for name, value in record["values"].items() if now.get(name, value) != value
    ]:
        raise Refused(
            f"The parameter {', '.join(changed)} is not what this run began with, and a resume "
            f"cannot change it. {fix}"
        )
    return pack
