"""Make the learner's notebook and the book's page from an exercise notebook's one source."""

import copy
import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$\n?", re.M | re.S)
_HEADING = re.compile(r"^## Exercise (\d+\.\d+): (.*)$", re.M)


def read(path: Path) -> NotebookNode:
    """Open a notebook, or raise a ``ValueError`` that names the file."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a readable notebook. Mend it or move it away.") from error


def headings(notebook: NotebookNode) -> dict[str, str]:
    """The titles of a notebook's exercises, by number."""
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return dict(_HEADING.findall(text))


def has_tag(cell: NotebookNode, *tags: str) -> bool:
    """Whether a cell has any of these tags."""
    return bool({*tags} & {*cell.metadata.get("tags", [])})


def is_check(cell: NotebookNode) -> bool:
    """Whether a cell is the call of an exercise's check."""
    return cell.cell_type == "code" and cell.source.startswith("check(")


def stub(code: str) -> str:
    """An answer's code with the solution taken out."""
    return _SOLUTION.sub(r"\1raise NotImplementedError  # your answer goes here\n", code).rstrip()


def for_learner(source: NotebookNode) -> NotebookNode:
    """The notebook that a learner works on."""
    notebook = copy.deepcopy(source)
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, "solution", "mistakes")]
    for cell in notebook.cells:
        if has_tag(cell, "answer"):
            cell.source = stub(cell.source)
    return notebook


def for_book(source: NotebookNode, *, solutions: bool) -> NotebookNode:
    """The book's page: each task with its stub, and then its solution, folded."""
    notebook = copy.deepcopy(source)
    cells: list[Any] = []
    folded: list[Any] = []
    for cell in notebook.cells:
        if has_tag(cell, "answer"):
            cells.append(new_markdown_cell(f"```python\n{stub(cell.source)}\n```"))
            cell.source = _SOLUTION.sub(r"\2", cell.source).rstrip()
            folded.append(cell)
        elif has_tag(cell, "solution") or is_check(cell):
            folded.append(cell)
        elif not has_tag(cell, "mistakes"):
            cells += [*_fold(folded if solutions else []), cell]
            folded = []
    notebook.cells = cells + _fold(folded if solutions else [])
    return notebook


def _fold(cells: list[Any]) -> list[Any]:
    opening = new_markdown_cell('<details class="bayesfin-solution"><summary>Solution</summary>')
    return [opening, *cells, new_markdown_cell("</details>")] if cells else []


def write_stubs(folder: Path) -> list[Path]:
    """Make each notebook of ``exercises/`` anew from its source, and return them."""
    sources = sorted((folder / "exercises/solutions").glob("*.ipynb"))
    for source in sources:
        nbformat.write(for_learner(read(source)), folder / "exercises" / source.name)
    return [folder / "exercises" / source.name for source in sources]
