"""Cloning a repository as its user would, submodules included."""

import os
from pathlib import Path

from saggar.engine.host.context import Context
from saggar.engine.workspace import conversions
from saggar.system.errors import Failed
from saggar.system.git import Git
from saggar.system.text import gist


def clone(origin: str, ref: str | None, folder: Path, source: Git | None, user: Git) -> None:
    """`source` is the origin, where that is a folder on this machine."""
    user("clone", "-q", "--no-checkout", "--no-hardlinks", "--template=", "--", origin, str(folder))
    git = Git(folder, user.env)
    if source and (key := next(iter(source.settings(r"^remote\..*\.promisor$")), None)):
        # A partial clone fetches what it lacks from where it came, and so must its copy.
        remote = key.removeprefix("remote.").removesuffix(".promisor")
        git("config", "remote.promisor.url", source("remote", "get-url", remote))
        git("config", "remote.promisor.promisor", "true")
    names = (f"{name}^{{commit}}" for name in ([f"origin/{ref}", ref] if ref else ["HEAD"]))
    found = (git.ask("rev-parse", "--verify", "--end-of-options", name) for name in names)
    commit = next(filter(None, found), None)
    if ref and not commit:
        raise Failed(
            f"[repo].ref is {ref!r}, which is no branch, tag or commit of {origin}. "
            "Correct it, or remove it."
        )
    git = git.including(conversions.note(folder, user.env, source))
    if commit:
        git("checkout", "-q", "--force", *(["--detach", commit] if ref else []))


def check_out_submodules(folder: Path, source: Path | None, context: Context) -> None:
    """From the source's own copies where it has them, which needs no network and no push."""
    git = Git.as_user(folder, context.environ)
    if not (folder / ".gitmodules").is_file():
        return
    listed = git.ask("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$") or ""
    for key, _, path in (entry.partition("\n") for entry in listed.split("\0") if entry):
        url_key, theirs = key.removesuffix("path") + "url", source and source / path
        settings = []
        if theirs and os.path.lexists(theirs / ".git"):
            settings = ["-c", f"{url_key}={theirs}", "-c", "protocol.file.allow=always"]
        elif source and (url := Git(source, git.env).ask("config", url_key)):
            settings = ["-c", f"{url_key}={url}"]
        if said := git.complaint(*settings, "submodule", "update", "--init", "--", path):
            context.warn_once(
                f"The submodule {path} stays empty: {gist(context.mask.text(said), 400)}"
            )
        else:
            check_out_submodules(
                folder / path, theirs if theirs and theirs.is_dir() else None, context
            )
