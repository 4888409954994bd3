"""The file that a judge leaves its results in. It exists only during a measurement."""

import os
from dataclasses import dataclass
from pathlib import Path

from saggar.engine.record.evidence import Evidence, Step
from saggar.system import files
from saggar.system.text import decode_document

_MOST_MIB = 64


@dataclass(frozen=True)
class MetricFile:
    folder: Path
    name: str

    def remove(self) -> None:
        """Raises ValueError where a link leads to its folder, which could then be anywhere."""
        files.unlock_if_locked(self.folder, [os.path.dirname(self.name)])
        if link := next((p for p in Path(self.name).parents if (self.folder / p).is_symlink()), ""):
            raise ValueError(f"{self.name} is not read, because {link} is a link")
        files.remove(self.folder / self.name)

    def take(self, evidence: Evidence) -> str:
        """Read it, and move it to the evidence. Raises ValueError with the cause."""
        path = self.folder / self.name
        data, is_link = files.read_start(path, (_MOST_MIB << 20) + 1), path.is_symlink()
        self.remove()
        if is_link:
            raise ValueError(f"{self.name} is not read, because it is a link")
        if not data:
            raise ValueError(f"the judge wrote nothing to {self.name}")
        if len(data) > _MOST_MIB << 20:
            raise ValueError(f"{self.name} is over {_MOST_MIB} MiB")
        with evidence.recording(Step("metric_file", "command", self.name)) as recording:
            recording.taps[0](data)
            recording.ending = "was read"
        try:
            return decode_document(data)
        except UnicodeError:
            raise ValueError(f"{self.name} is not UTF-8 text") from None
