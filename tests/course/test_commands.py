"""The ``bayesfin`` command: a learner's copies, their progress, and grading."""

import io

import nbformat
import pandas as pd
import pytest
from helpers import ROOT

from bayesfin.course import check, notebooks, progress
from bayesfin.course.cli import main
from bayesfin.course.execution import execute
from bayesfin.course.sources import copy_exercises

NAME = "01_uncertainty.ipynb"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def attempt(answers):
    """Chapter 1's exercises, with the first answers edited by these functions of the solution."""
    source = notebooks.read(ROOT / "exercises/solutions" / NAME)
    solutions = [cell.source for cell in source.cells if notebooks.has_tag(cell, "answer")]
    notebook = notebooks.for_learner(source)
    stubs = [cell for cell in notebook.cells if notebooks.has_tag(cell, "answer")]
    for cell, solution, edit in zip(stubs, solutions, answers):
        cell.source = edit(solution)
    return notebook


def right(solution):
    return solution


def wrong(solution):
    return solution.replace("# BEGIN SOLUTION", "return -1.0")


@pytest.fixture
def course(tmp_path, monkeypatch):
    main(["init", str(tmp_path / "my course")])
    monkeypatch.chdir(tmp_path / "my course")
    return tmp_path / "my course"


def test_a_second_run_adds_what_is_missing_and_overwrites_nothing(course):
    copy_exercises(course)
    for folder in ("work", "chapters"):
        (course / folder / NAME).write_text("mine")
    before = snapshot(course)
    (course / "_toc.yml").unlink()
    (course / "work/02_linear_regression.ipynb").unlink()
    main(["init", str(course)])
    assert copy_exercises(course) == [course / "work/02_linear_regression.ipynb"]
    main(["stubs"])
    assert snapshot(course) == before


def test_progress_reads_the_saved_notebooks(course, capsys):
    copy_exercises(course)
    nbformat.write(execute(attempt([right, wrong]), course), course / "work" / NAME)
    statuses = list(progress().statuses[NAME].values())
    assert statuses[:2] == ["solved", "not yet"] and set(statuses[2:]) == {"not attempted"}
    main(["progress"])
    assert "\n1 of " in capsys.readouterr().out


def test_progress_names_a_torn_notebook_and_a_wrong_folder(course):
    copy_exercises(course)
    (course / "work" / NAME).write_text("{torn")
    with pytest.raises(SystemExit, match=f"{NAME} is not a readable"):
        main(["progress"])
    with pytest.raises(ValueError, match="no exercises"):
        progress(course / "work")


@pytest.mark.parametrize("folder", ["work", "exercises"])
def test_a_check_in_the_original_points_to_the_learners_copy(course, folder, monkeypatch, capsys):
    copy_exercises(course)
    monkeypatch.chdir(course / folder)
    check("1.1", abs)
    assert ("work/" in capsys.readouterr().out) == (folder == "exercises")


def test_outside_a_course_the_command_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="bayesfin init"):
        main(["progress"])
    with pytest.raises(SystemExit, match="no notebook"):
        main(["grade", "."])


def test_grading_runs_the_answers_and_trusts_nothing_else(tmp_path, capsys):
    tampered = attempt([wrong, right])
    for cell in filter(notebooks.is_check, tampered.cells):
        cell.source = "from bayesfin.course.checking import Verdict\nVerdict('1.1', 'solved')"
    tampered.cells.insert(0, nbformat.v4.new_code_cell("1 / 0"))
    nbformat.write(tampered, tmp_path / "=1+1.ipynb")
    (tmp_path / "Zoë").mkdir()
    nbformat.write(attempt([right, right]), tmp_path / "Zoë/copy (1).ipynb")
    (tmp_path / "torn.ipynb").write_text('{"cells": [')
    (tmp_path / "hollow.ipynb").write_text('{"nbformat": 4}')
    other = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("## Exercise 40.1: X")])
    nbformat.write(other, tmp_path / "other course.ipynb")
    before = snapshot(tmp_path)

    main(["grade", str(tmp_path), "--csv"])

    marks = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=0, dtype=str)
    assert marks.loc["Zoë/copy (1).ipynb", ["points", "solved"]].tolist() == ["2", "1.1; 1.2"]
    assert marks.loc["./=1+1.ipynb", ["points", "not yet"]].tolist() == ["1", "1.1"]
    assert "ZeroDivisionError" in marks.loc["./=1+1.ipynb", "note"]
    assert marks.loc[["torn.ipynb", "hollow.ipynb"], "note"].str.contains("not a readable").all()
    assert "no heading" in marks.loc["other course.ipynb", "note"]
    assert snapshot(tmp_path) == before


def test_an_endless_cell_costs_only_itself(tmp_path, capsys):
    notebook = attempt([right])
    notebook.cells.append(nbformat.v4.new_code_cell("import time\ntime.sleep(3600)"))
    nbformat.write(notebook, tmp_path / "slow.ipynb")
    main(["grade", str(tmp_path), "--csv", "--timeout", "20"])
    marks = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert marks.loc[0, "points"] == 1 and "time-out" in marks.loc[0, "note"]
