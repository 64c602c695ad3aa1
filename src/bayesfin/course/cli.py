"""The ``bayesfin`` command."""

import argparse
import sys
from pathlib import Path

from bayesfin.course import notebooks
from bayesfin.course.grading import grade, marks_as_csv
from bayesfin.course.progress import progress
from bayesfin.course.sources import copy_course, copy_exercises, working_folder


def main(arguments: list[str] | None = None) -> None:
    """Run the command that the arguments name."""
    parser = _parser()
    options, extra = parser.parse_known_args(arguments)
    if extra and options.command != "lab":
        parser.error(f"unrecognised arguments: {' '.join(extra)}")
    try:
        _run(options, extra)
    except (ValueError, OSError) as error:
        sys.exit(f"bayesfin: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bayesfin", description="Work with the course.")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="copy the course to a folder, overwriting nothing")
    init.add_argument("folder", type=Path)
    commands.add_parser("lab", help="copy missing exercises to work/ and open JupyterLab")
    commands.add_parser("progress", help="list the solved exercises in work/")
    marks = commands.add_parser("grade", help="run a folder of notebooks and print their marks")
    marks.add_argument("folder", type=Path)
    marks.add_argument("--csv", action="store_true", help="print CSV, for a spreadsheet")
    marks.add_argument("--timeout", type=int, default=120, help="seconds a cell (default 120)")
    commands.add_parser("stubs", help="for authors: remake exercises/ from exercises/solutions/")
    return parser


def _run(options: argparse.Namespace, extra: list[str]) -> None:
    match options.command:
        case "init":
            added = copy_course(options.folder)
            print(f"Added {len(added)} files to {options.folder}. In that folder, run")
            print("  jupyter-book build . -W    to build the book")
            print("  bayesfin lab               to work the exercises")
        case "lab":
            folder = working_folder()
            print(f"Added {len(copy_exercises(folder))} notebooks to {folder / 'work'}.")
            _open_lab(folder, extra)
        case "progress":
            print(progress(working_folder()))
        case "grade":
            marks = grade(options.folder, options.timeout)
            print(marks_as_csv(marks).rstrip() if options.csv else marks.to_string(index=False))
        case "stubs":
            print(f"Wrote {len(notebooks.write_stubs(working_folder()))} notebooks.")


def _open_lab(folder: Path, extra: list[str]) -> None:
    # In this process, so that JupyterLab itself answers Ctrl-C and shuts its kernels down.
    from jupyterlab.labapp import LabApp

    start = "--LabApp.default_url=/lab/tree/work/start.ipynb"
    # Without this, each kernel warns in the terminal that it talks in plain text.
    encrypted = "--MappingKernelManager.transport_encryption=auto"
    LabApp.launch_instance([f"--ServerApp.root_dir={folder}", start, encrypted, *extra])
