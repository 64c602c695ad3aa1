"""Which exercises a learner has solved, read from the notebooks as they were last saved."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from bayesfin.course import notebooks
from bayesfin.course.checking import MARKS, NOT_ATTEMPTED, SOLVED
from bayesfin.course.sources import course_folder


@dataclass(frozen=True, repr=False)
class Progress:
    """For each notebook's file name, the status of each of its exercises."""

    statuses: dict[str, dict[str, str]]

    def _total(self) -> str:
        every = [status for row in self.statuses.values() for status in row.values()]
        key = ", ".join(f"{mark} {status}" for status, mark in MARKS.items())
        return f"{every.count(SOLVED)} of {len(every)} exercises solved ({key})"

    def __repr__(self) -> str:
        rows = (f"{name:36}{_marks(row)}" for name, row in self.statuses.items())
        return "\n".join([*rows, self._total()])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left">'
        rows = "".join(
            f'<tr>{cell}<a href="{quote(name)}">{escape(name)}</a></td>'
            f"{cell}{_marks(row)}</td></tr>"
            for name, row in self.statuses.items()
        )
        return f"<p><b>{self._total()}</b></p><table>{rows}</table>"


def _marks(row: dict[str, str]) -> str:
    return " \u2002".join(f"{MARKS[status]}\u00a0{number}" for number, status in row.items())


def verdicts(notebook: NotebookNode) -> dict[str, str]:
    """The last status that each exercise's check shows among a notebook's outputs."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    notes = (output.get("metadata", {}).get("text/html", {}) for output in outputs)
    return {note["exercise"]: note["status"] for note in notes if "exercise" in note}


def progress(folder: str | Path | None = None) -> Progress:
    """Show which exercises are solved in your saved notebooks in ``work/``.

    ``folder`` is the course's folder; by default, the one that you are working in.
    """
    root = course_folder() if folder is None else Path(folder)
    originals = sorted((root / "exercises").glob("*.ipynb"))
    if not originals:
        raise ValueError(f"folder {root} has no exercises/. Pass the course's own folder.")
    statuses = {}
    for original in originals:
        copy = root / "work" / original.name
        shown = verdicts(notebooks.read(copy)) if copy.exists() else {}
        numbers = notebooks.headings(notebooks.read(original))
        statuses[original.name] = {number: shown.get(number, NOT_ATTEMPTED) for number in numbers}
    return Progress(statuses)
