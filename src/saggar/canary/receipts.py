"""A probe as canonical JSON, in a file that is named by its SHA-256."""

import hashlib
import json
import re
from pathlib import Path

from saggar.system import files
from saggar.system.jsondata import Json, canonical

VERSION = 1
EVENT = "adapter.canary_receipt"
HASH = re.compile("[0-9a-f]{64}")


def seal(probe: Json, recorded_at: str) -> Json:
    return {"schema_version": VERSION, "recorded_at": recorded_at, **probe}


def identity(receipt: Json) -> str:
    return hashlib.sha256(canonical(receipt)).hexdigest()


def write(folder: Path, receipt: Json) -> None:
    files.write_atomically(folder / f"{identity(receipt)}.json", canonical(receipt))


def read(folder: Path, name: object) -> Json | None:
    """None unless it is there, unchanged, and of a version that this saggar reads."""
    if not (isinstance(name, str) and HASH.fullmatch(name)):
        return None
    try:
        data = (folder / f"{name}.json").read_bytes()
        receipt = json.loads(data) if hashlib.sha256(data).hexdigest() == name else None
    except (OSError, ValueError):
        return None
    is_known = isinstance(receipt, dict) and receipt.get("schema_version") == VERSION
    return receipt if is_known else None
