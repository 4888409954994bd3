"""How a work tree differs from git's index."""

import hashlib
from pathlib import Path

from saggar.system.git import Git

UNTRACKED, DELETED = "?", "D"


def changes(git: Git) -> dict[str, str]:
    """By path. A nested repository's ends in a slash."""
    found = {}
    listing = git(
        "status", "--porcelain=v2", "-z", "-uall", "--no-renames", "--ignore-submodules=all"
    )
    for entry in listing.split("\0"):
        if entry.startswith("? "):
            found[entry[2:]] = UNTRACKED
        elif entry.startswith("1 "):
            _, letters, _, _, mode, mode_now, _, blob, path = entry.split(" ", 8)
            how = letters[1]
            is_plain = how == "M" and mode == mode_now and mode.startswith("100")
            if how != "." and not (is_plain and _is_blob(git.folder / path, blob)):
                found[path] = how
    return found


def _is_blob(path: Path, blob: str) -> bool:
    """Git calls an untouched file modified if it was committed against today's attributes."""
    header = f"blob {path.stat().st_size}\0".encode()
    algorithm = "sha256" if len(blob) == 64 else "sha1"
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, header)).hexdigest() == blob
