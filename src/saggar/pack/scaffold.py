"""Writing a new pack."""

import os
from importlib import resources
from pathlib import Path

from saggar.pack import editions
from saggar.pack.model import MANIFEST_NAME
from saggar.system.errors import Refused


def write_starter(folder: Path) -> list[Path]:
    """Write a pack that runs as it is. A folder with nothing to work on also gets a sample."""
    if folder.exists() and not folder.is_dir():
        raise Refused(f"{folder} is a file. Give a folder, new or existing.")
    names = [MANIFEST_NAME, "measure.sh", "propose.sh"]
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise Refused(
            f"{folder.absolute()} already has {' and '.join(taken)}, so nothing was written. "
            "Give another folder, as in `saggar init pack`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if all(path.name.startswith(".") for path in folder.iterdir()):
        names.append("sample.txt")
    for name in names:
        text = resources.files(__package__).joinpath("starter", name).read_text("utf-8")
        with (folder / name).open("x") as file:
            file.write(text.replace("{{EDITION}}", str(editions.NEWEST.number)))
        if name.endswith(".sh"):
            (folder / name).chmod(0o755)
    return [folder / name for name in names]
