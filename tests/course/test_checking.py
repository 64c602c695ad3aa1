"""The machinery behind the checks, on an exercise made for the purpose."""

import numpy as np
import pandas as pd
import pytest

from bayesfin.course import agree, check, recorded
from bayesfin.course.checking import exercise, expect


@exercise("99.1", "Spread", variance="Take the root.")
def spread(answer):
    x = pd.DataFrame({"a": [1.0, 2, 6], "b": [0.0, 5, 1]}) * 1e-6
    expect(answer(x), x.std(), variance=x.var())


def in_place(x):
    x *= 0
    return x.std()


def broken(x):
    return x["<b>"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: x.std(),
        lambda x: x.std()[::-1],
        lambda x: list(x.std()),
        lambda x: np.std(x.to_numpy(), axis=0, ddof=1)[:, None],
    ],
)
def test_every_right_form_passes(answer):
    assert check("99.1", answer).status == "solved"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda x: x.var(), "Take the root."),
        (lambda x: x.std(ddof=0), "at index 0, you gave"),
        (lambda x: x.std() * np.nan, "you gave nan"),
        (lambda x: x.std().iloc[0], "shape"),
        (lambda x: None, "return statement"),
        (lambda x: "one", "numbers were expected"),
        (lambda: 1, "takes 0 positional arguments"),
        (in_place, "you gave 0"),
        (broken, "raised KeyError"),
        (1.5, "without calling it"),
    ],
)
def test_wrong_answers_are_told_why(answer, message):
    verdict = check("99.1", answer)
    assert verdict.status == "not yet" and message in verdict.message


def test_an_error_message_stays_text():
    assert "&lt;b&gt;" in check("99.1", broken)._repr_html_()[0]


@pytest.mark.parametrize("number", ["99.2", "two", "", 99.1])
def test_an_unknown_exercise_is_refused(number):
    with pytest.raises(ValueError, match="no exercise"):
        check(number, broken)


@pytest.mark.parametrize("ours", [[1, 2.001], [1, np.nan], [1, 2, 2]])
def test_agree_fails_on_a_difference(ours):
    with pytest.raises(AssertionError):
        agree(ours, [1, 2], "a test")


def test_agree_matches_by_label():
    reference = pd.Series({"a": 1, "b": 2})
    agree(reference[::-1], reference, "another order")
    with pytest.raises(AssertionError):
        agree(pd.Series({"b": 1, "a": 2}), reference, "swapped labels")


def test_an_unknown_record_is_answered_with_the_known_ones():
    with pytest.raises(ValueError, match="'gp_sped'.*'gp_speed'"):
        recorded("gp_sped")
