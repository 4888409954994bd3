"""Proposing the regenerated projection and table, on top of main as it is now."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from saggar.canary import last_green
from saggar.canary.last_green import Projection
from saggar.system import files
from saggar.system.errors import Failed, Refused
from saggar.system.git import IDENTITY, Git

BRANCH = "bot/adapter-canary-last-green"
TITLE = "Update the canary's last-green rows"
BODY = "Regenerated from passing receipts by `saggar canary propose`, which rebuilds this branch."


@dataclass(frozen=True)
class Proposed:
    commit: str | None
    """The branch's head, or None where there is nothing to propose."""
    pushed: bool = False


def propose(projection: Path, page: Path, base: str, moment: datetime, store: Path) -> Proposed:
    """Builds the commit in an index of its own, so the checkout is left alone."""
    top = Git.as_user(Path.cwd(), os.environ).ask("rev-parse", "--show-toplevel")
    if top is None:
        raise Refused("This is no git checkout. Run this in the repository that has the table.")
    git = Git.as_user(Path(top), IDENTITY | dict(os.environ))
    if git.ask("remote", "get-url", "origin") is None:
        raise Refused(f"{top} has no remote named origin. Add the one to propose to.")
    names = [_name_in(git.folder, path) for path in (projection, page)]
    remote = git("ls-remote", "origin", f"refs/heads/{BRANCH}").partition("\t")[0]
    git("fetch", "--no-tags", "origin", f"+refs/heads/{base}:refs/remotes/origin/{base}")
    main = git("rev-parse", f"refs/remotes/origin/{base}")

    changed = [
        name for name in _changed_here(git, main) if not (git.folder / name).is_relative_to(store)
    ]
    _require_only(names, changed, "in this checkout")
    if not changed:
        return Proposed(None)
    tree = _tree_with(git, main, _regenerated(git, main, names, moment))
    if tree == git("rev-parse", f"{main}^{{tree}}"):
        return Proposed(None)
    commit = git("commit-tree", "--no-gpg-sign", tree, "-p", main, "-m", TITLE, "-m", BODY)
    _require_only(names, _differing(git, f"{main}...{commit}"), f"against origin/{base}")
    if remote:
        git("fetch", "--no-tags", "origin", f"refs/heads/{BRANCH}")
        if git.ask("rev-parse", f"{remote}^{{tree}}", f"{remote}^") == f"{tree}\n{main}":
            return Proposed(remote)
    ref = f"refs/heads/{BRANCH}"
    git("push", f"--force-with-lease={ref}:{remote}", "origin", f"{commit}:{ref}")
    return Proposed(commit, pushed=True)


def _name_in(top: Path, path: Path) -> str:
    if not (path.is_file() and path.resolve().is_relative_to(top)):
        raise Refused(f"{path} is no file of this checkout. Give --last-green and --docs.")
    return str(path.resolve().relative_to(top))


def _changed_here(git: Git, main: str) -> list[str]:
    status = git("status", "--porcelain", "-z", "-uall", "--no-renames").split("\0")
    committed = _differing(git, f"{main}...HEAD") if git.ask("merge-base", main, "HEAD") else []
    return [*(entry[3:] for entry in status if entry), *committed]


def _differing(git: Git, revisions: str) -> list[str]:
    return list(
        filter(None, git("diff", "--name-only", "--no-renames", "-z", revisions).split("\0"))
    )


def _require_only(names: list[str], changed: list[str], where: str) -> None:
    """Dropping a stray path would hide a fault in whatever wrote it."""
    if stray := sorted(set(changed) - set(names)):
        raise Failed(
            f"Nothing was pushed: {', '.join(stray[:20])} changed {where}, and a proposal may "
            f"hold only {' and '.join(names)}."
        )


def _regenerated(git: Git, main: str, names: list[str], moment: datetime) -> dict[str, bytes]:
    """Main's own copies with the new rows put in, so that what was merged meanwhile survives."""
    projection_name, page_name = names

    def on_main(name: str) -> bytes:
        is_there = git.ask("cat-file", "-e", f"{main}:{name}") is not None
        return git.raw("cat-file", "blob", f"{main}:{name}") if is_there else b""

    ours = last_green.load(git.folder / projection_name)
    data = on_main(projection_name)
    theirs = last_green.parse(data, f"main's {projection_name}") if data else Projection()
    others = theirs.others | {"not_probed": ours.others.get("not_probed", [])}
    merged = replace(theirs.merged(ours.rows), others=others)
    try:
        page = merged.into_page(on_main(page_name).decode(), moment)
    except ValueError as error:
        raise Failed(f"The table cannot go into main's {page_name}: {error}.") from None
    return {projection_name: merged.encode(), page_name: page.encode()}


def _tree_with(git: Git, main: str, contents: dict[str, bytes]) -> str:
    with files.scratch_folder() as scratch:
        git = replace(git, env={**git.env, "GIT_INDEX_FILE": str(scratch / "index")})
        git("read-tree", main)
        for name, data in contents.items():
            blob = git("hash-object", "-w", "--stdin", stdin=data)
            git("update-index", "--add", "--cacheinfo", "100644", blob, name)
        return git("write-tree")
