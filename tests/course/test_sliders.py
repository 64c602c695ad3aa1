"""Both paths of a slider, short of a browser."""

import pytest

from bayesfin.course import figure, slider, sliders


@pytest.fixture(params=["0", "1"], ids=["live", "book"])
def shown(request, monkeypatch):
    monkeypatch.setenv("BAYESFIN_BOOK", request.param)
    monkeypatch.setattr(sliders, "display", (outputs := []).append)
    return outputs


def test_an_error_in_the_drawing_is_not_swallowed(shown):
    with pytest.raises(ZeroDivisionError):
        slider(lambda x: 1 / x, {"x": [0, 1]}, caption="", alt="")


def test_the_slider_draws_what_it_shows_and_text_stays_text(shown):
    drawn = []

    def draw(a, b):
        drawn.append((a, b))
        return figure(figsize=(1, 1))[0]

    controls = {"a": [1, 2], "b": ["<i>", "y"]}
    slider(draw, controls, start={"a": 1.9}, caption="<script>", alt='"')
    if hasattr(shown[0], "children"):
        first, _, picture = shown[0].children
        first.index = 0
        assert drawn == [(2, "<i>"), (1, "<i>")]
        html = picture.value
    else:
        assert drawn == [(1, "<i>"), (1, "y"), (2, "<i>"), (2, "y")]
        html = shown[0].data
        frames = html.split('<div class="frame"')[1:]
        assert [frame.startswith(" hidden") for frame in frames] == [True, True, False, True]
    assert "<script>" not in html and "<i>" not in html and 'alt="&quot;"' in html


@pytest.mark.parametrize(
    ("controls", "start", "message"),
    [
        ({"a": []}, None, "controls must"),
        ({"a": 3}, None, "controls must"),
        ([1, 2], None, "controls must"),
        ({"a": [1, 2]}, {"b": 1}, "label in start"),
        ({"a": ["x", "y"]}, {"a": "z"}, "value in start"),
        ({"a": [1, 2]}, None, "return it from a slider's draw"),
    ],
)
def test_a_slip_is_named(shown, controls, start, message):
    with pytest.raises(ValueError, match=message):
        slider(lambda a: None, controls, start=start, caption="", alt="")
