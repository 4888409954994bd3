"""How the user's git turns commits into files and back: line ends, and filters such as LFS.

They are noted once, at set-up and before any agent could configure one.
"""

import shlex
from collections.abc import Mapping
from pathlib import Path

from saggar.engine.workspace.dot_git import CONVERSIONS
from saggar.system.git import Git

_SEALS = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM"
_SEALS += " GIT_CONFIG_COUNT GIT_ALLOW_PROTOCOL GIT_LITERAL_PATHSPECS"


def note(folder: Path, environ: Mapping[str, str], source: Git | None) -> Path:
    """Write them into a new repository's `.git`, and return that file."""
    git, path = Git.as_user(folder, environ), folder / ".git" / CONVERSIONS
    if path.exists():
        return path
    settings = git.settings(r"^(core\.(autocrlf|eol)|filter\..*)$")
    # Of the source's own filters only LFS, since the others may decrypt what a clone would not.
    settings |= source.settings(r"^filter\.lfs\.") if source else {}
    # In the source, a filter finds its keys and objects, and no script that an agent could edit.
    enter = f"unset {_SEALS}; export HOME={shlex.quote(environ.get('HOME', ''))}; "
    enter += f"cd {shlex.quote(str(source.folder))} || exit; " if source else ""
    path.touch()
    for key, value in settings.items():
        if key.endswith((".clean", ".smudge", ".process")) and value:
            value = (enter if key.endswith(".process") else enter.replace("%", "%%")) + value
        git("config", "--file", str(path), key, value)
    return path
