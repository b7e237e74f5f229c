"""Which font draws what, on machines with several, one or no Chinese fonts."""

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

import wfkit as wk
from wfkit.display.plots import _fonts

REFUND = "退款"


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Leaves matplotlib its own fonts alone. `install(name)` adds one that has only `REFUND`."""
    paths = []
    own = [font for font in fontManager.ttflist if matplotlib.get_data_path() in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    monkeypatch.setattr(_fonts, "findSystemFonts", lambda: paths)

    def install(name, weight=400):
        font = FontBuilder(1000)
        font.setupGlyphOrder([".notdef", "han"])
        font.setupCharacterMap(dict.fromkeys(map(ord, REFUND), "han"))
        font.setupGlyf({glyph: TTGlyphPen(None).glyph() for glyph in (".notdef", "han")})
        font.setupHorizontalMetrics(dict.fromkeys((".notdef", "han"), (1000, 0)))
        font.setupHorizontalHeader(ascent=800, descent=-200)
        font.setupNameTable({"familyName": name, "styleName": "Regular"})
        font.setupOS2(usWeightClass=weight)
        font.setupPost()
        paths.append(str(tmp_path / f"{name}.ttf"))
        font.save(paths[-1])

    for cached in (_fonts.chinese_font, _fonts._advise):
        cached.cache_clear()
    yield install
    _fonts.chinese_font.cache_clear()


@pytest.fixture
def result(make_tickets):
    tickets = make_tickets(20, [REFUND, "standard"])
    return wk.evaluate(wk.recipes.triage(tickets.label), tickets, wk.MockLLM(tickets))


def fonts_of(figure, chinese):
    texts = [text for text in figure.findobj(Text) if (REFUND in text.get_text()) == chinese]
    return {font for text in texts for font in text.get_fontfamily()} - {"sans-serif"}


def test_noto_is_preferred_and_draws_only_the_chinese_texts(install, result):
    for name in ("Droid Sans Fallback", "Noto Sans CJK JP", "Noto Sans CJK SC"):
        install(name)
    figure = result.plot_confusion()
    assert figure._repr_png_()
    assert fonts_of(figure, chinese=True) == {"DejaVu Sans", "Noto Sans CJK SC"}
    assert fonts_of(figure, chinese=False) == {"DejaVu Sans"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "weight"), [("Droid Sans Fallback", 400), ("WenQuanYi", 500)])
def test_a_font_with_one_weight_draws_bold_text_without_a_warning(
    install, result, caplog, name, weight
):
    install(name, weight)
    figure = wk.compare({REFUND: result, f"{REFUND} 2": result}).plot()
    assert figure._repr_png_()
    assert name in fonts_of(figure, chinese=True)
    assert not caplog.text


def test_a_plot_on_the_users_axes_gets_the_font_too(install, result):
    install("Noto Sans CJK SC")
    figure = wk.compare({"first": result, REFUND: result}).plot(Figure().subplots(1, 4))
    assert fonts_of(figure, chinese=True) == {"Noto Sans CJK SC"}


def test_with_no_chinese_font_it_says_once_how_to_get_one(install, result):
    with pytest.warns(UserWarning) as caught:
        for _ in "ab":
            result.plot_confusion()._repr_png_()
            result.draw()._repr_png_()
    assert ["fonts-noto-cjk" in str(warning.message) for warning in caught] == [True]
