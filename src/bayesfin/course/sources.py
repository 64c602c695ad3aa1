"""Find the course's own files, and copy them for a learner without overwriting anything."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from bayesfin.validation import require_choice

COURSE_FILES = ("_config.yml", "_toc.yml", "LICENSE", "book", "chapters", "exercises", "benchmarks")


def shipped_folder() -> Path:
    """The course's files: inside the package when it came as a wheel, else the checkout."""
    packaged = Path(__file__).parent / "files"
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def working_folder() -> Path:
    """The copy of the course that holds the current directory."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "book/start.ipynb").exists():
            return folder
    raise FileNotFoundError(
        "This is not a folder of the course. Change to one, or make one: bayesfin init FOLDER"
    )


def course_folder() -> Path:
    """The copy of the course that we are working in, or else the one that was shipped."""
    try:
        return working_folder()
    except FileNotFoundError:
        return shipped_folder()


def recorded_path(name: str, folder: Path) -> Path:
    """The file of a recorded table: a line that says how it was made, then CSV."""
    paths = {path.stem: path for path in sorted(folder.glob("book/results/*.csv"))}
    require_choice(name, "name", paths)
    return paths[name]


def copy_course(target: Path) -> list[Path]:
    """Add to ``target`` whichever of the course's files it lacks, and return them."""
    source = shipped_folder()
    paths = (path for name in COURSE_FILES for path in (source / name, *(source / name).rglob("*")))
    names = (path.relative_to(source) for path in paths if path.is_file())
    wanted = (name for name in names if not {"__pycache__", ".ipynb_checkpoints"} & {*name.parts})
    return _copy_missing((source / name, target / name) for name in wanted)


def copy_exercises(folder: Path) -> list[Path]:
    """Add to ``work/`` the start page and exercises that it lacks, and return them."""
    notebooks = [folder / "book/start.ipynb", *sorted((folder / "exercises").glob("*.ipynb"))]
    return _copy_missing((path, folder / "work" / path.name) for path in notebooks)


def _copy_missing(pairs: Iterable[tuple[Path, Path]]) -> list[Path]:
    added = []
    for source, target in pairs:
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            added.append(target)
    return added
