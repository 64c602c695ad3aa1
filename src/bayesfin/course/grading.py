"""Grade a folder of learners' notebooks by running them afresh."""

import tempfile
from pathlib import Path

import nbformat
import pandas as pd
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from bayesfin.course import notebooks
from bayesfin.course.checking import NOT_ATTEMPTED, NOT_YET, SOLVED, Exercise, exercises_of
from bayesfin.course.execution import execute
from bayesfin.course.progress import verdicts
from bayesfin.results import progress_bar
from bayesfin.validation import as_count

COLUMNS = ["notebook", "chapter", "points", "out of", SOLVED, NOT_YET, NOT_ATTEMPTED, "note"]


def grade(folder: str | Path, timeout: int = 120) -> pd.DataFrame:
    """Run each notebook under ``folder``, and return a row of marks for each.

    Saved outputs and the notebooks' own check cells count for nothing, and no file is changed.
    A cell is interrupted after ``timeout`` seconds. The notebooks' code runs with your rights.
    """
    root, timeout = Path(folder), as_count(timeout, "timeout")
    paths = sorted(p for p in root.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts)
    if not paths:
        raise ValueError(f"There is no notebook under {root}. Pass the folder that holds them.")
    rows = []
    for path in progress_bar(paths, "Grading"):
        name = path.relative_to(root).as_posix()
        try:
            notebook = notebooks.read(path)
        except ValueError:
            rows.append({"notebook": name, "note": "The file is not a readable notebook."})
            continue
        named = {int(number.partition(".")[0]) for number in notebooks.headings(notebook)}
        chapters = sorted(filter(exercises_of, named))
        if not chapters:
            rows.append({"notebook": name, "note": "It has no heading of our exercises."})
        for chapter in chapters:
            marks = _marks(notebook, exercises_of(chapter), timeout)
            rows.append({"notebook": name, "chapter": str(chapter), **marks})
    return pd.DataFrame(rows, columns=COLUMNS).fillna("")


def _marks(notebook: NotebookNode, tasks: dict[str, Exercise], timeout: int) -> dict[str, str]:
    own = [cell for cell in notebook.cells if cell.cell_type == "code"]
    checks = [new_code_cell(_check_code(task)) for task in tasks.values()]
    run = nbformat.v4.new_notebook(cells=[*(new_code_cell(cell.source) for cell in own), *checks])
    note = _execute(run, timeout)
    shown = verdicts(nbformat.v4.new_notebook(cells=run.cells[len(own) :]))
    statuses = {number: shown.get(number, NOT_YET) for number in tasks}
    lists = {
        status: "; ".join(number for number in tasks if statuses[number] == status)
        for status in (SOLVED, NOT_YET, NOT_ATTEMPTED)
    }
    points = list(statuses.values()).count(SOLVED)
    return {"points": str(points), "out of": str(len(tasks)), **lists, "note": note}


def _check_code(task: Exercise) -> str:
    return f"import bayesfin.course\nbayesfin.course.check({task.number!r}, {task.test.__name__})"


def _execute(notebook: NotebookNode, timeout: int) -> str:
    """Run a notebook in an empty folder, and return what went wrong."""
    with tempfile.TemporaryDirectory() as empty:
        try:
            execute(notebook, empty, allow_errors=True, timeout=timeout, interrupt_on_timeout=True)
        except DeadKernelError:
            return "The kernel died, so nothing could be checked."
    outputs = (output for cell in notebook.cells for output in cell.outputs)
    errors = dict.fromkeys(output.ename for output in outputs if output.output_type == "error")
    names = ("a time-out" if name == "KeyboardInterrupt" else name for name in errors)
    return f"Cells ended in {', '.join(names)}." if errors else ""


def marks_as_csv(marks: pd.DataFrame) -> str:
    """The table as CSV in which a file's name cannot act as a spreadsheet formula."""
    names = marks["notebook"].str.replace(r"^(?=[=+\-@\t\r])", "./", regex=True)
    return marks.assign(notebook=names).to_csv(index=False, lineterminator="\n")
