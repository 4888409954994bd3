"""The canary's files in the user's state folder."""

import os
import secrets
from pathlib import Path

import platformdirs

from saggar.system import files
from saggar.system.errors import Refused


def user_state() -> Path:
    return platformdirs.user_state_path("saggar")


def default_folder() -> Path:
    return user_state() / "canary"


def audit_key() -> bytes | None:
    if key := os.environ.get("SAGGAR_AUDIT_KEY", "").strip():
        return os.fsencode(key)
    path = user_state() / "audit.key"
    return path.read_bytes().strip() or None if path.exists() else None


def ensure_audit_key(folder: Path) -> bytes:
    """The key for a chain in `folder`, which gets uploaded and so must not hold it."""
    if user_state().resolve().is_relative_to(folder.resolve()):
        raise Refused(f"{folder} would hold the audit key. Give --dir a folder of its own.")
    if key := audit_key():
        return key
    user_state().mkdir(parents=True, exist_ok=True)
    with files.locked(user_state(), wait=True):
        if not (key := audit_key()):
            key = secrets.token_hex(32).encode()
            files.write_atomically(user_state() / "audit.key", key + b"\n", mode=0o600)
    return key
