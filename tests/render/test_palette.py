"""Words in the palette's colours have WCAG's contrast of 4.5, in both themes, as the style sheets mix them."""

import re
import tomllib

import numpy as np
import pytest

from elroi.render.palette import JUDGE, SERIES, TONES
from tests import ROOT

THEMES = tomllib.loads((ROOT / ".streamlit/config.toml").read_text(encoding="utf-8"))["theme"]
CSS = "\n".join(
    (ROOT / "elroi" / path).read_text(encoding="utf-8")
    for path in ("render/elements.css", "ui/assets/run.css", "ui/present/present.css")
)
# From linear sRGB to the cone responses whose cube roots Oklab mixes.
CONES = np.array([[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]])
LEAST = 4.5
WHITE, BLACK = np.ones(3), np.zeros(3)


def rgb(colour):
    return np.array(list(bytes.fromhex(colour[1:]))) / 255


def linear(colour):
    return np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)


def over(colour, share, ground):
    return share * colour + (1 - share) * ground


def in_oklab(colour, share, other):
    a, b = (np.cbrt(CONES @ linear(each)) for each in (colour, other))
    light = np.linalg.solve(CONES, over(a, share, b) ** 3).clip(0, 1)
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def contrast(a, b):
    dark, light = sorted(linear(each) @ (0.2126, 0.7152, 0.0722) + 0.05 for each in (a, b))
    return light / dark


def shares(pattern):
    found = [int(share) / 100 for share in re.findall(pattern + r" (\d+)%", CSS)]
    assert found, pattern
    return found


def test_the_sums_give_what_a_browser_measures():
    assert contrast(WHITE, BLACK) == pytest.approx(21)
    assert contrast(WHITE, rgb("#6366f1")) == pytest.approx(4.46, abs=0.01)
    assert in_oklab(WHITE, 0.5, BLACK) == pytest.approx(rgb("#636363"), abs=0.004)


def test_the_style_sheet_and_the_charts_have_the_palettes_colours():
    assert {tone: re.search(rf"--el-{tone}: (#\w+)", CSS)[1] for tone in TONES} == TONES
    assert tuple(THEMES["chartCategoricalColors"]) == SERIES


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_colour_of_words_can_be_read_on_its_ground(theme):
    ink, page, primary = (rgb(THEMES[theme][f"{name}Color"]) for name in ("text", "background", "primary"))
    surface = over(rgb("#8088aa"), float(re.search(r"--el-surface: .*/ ([\d.]+)", CSS)[1]), page)
    [muted], [tint] = shares("--el-muted: .*currentColor"), shares(r"background: .*srgb, var\(--tone\)")[:1]
    [face] = shares(r"color: #fff; background: .*var\(--agent\)")
    pairs = {
        "muted": (over(ink, muted, surface), surface),
        "a chosen segment": (primary, over(primary, 0.1, page)),
        "a link": (rgb(THEMES[theme]["linkColor"]), surface),
        "a solid button": (WHITE, rgb(re.search(r"--el-solid: (#\w+)", CSS)[1])),
    }
    for share in shares(r"oklab, var\(--el-accent\)"):
        pairs[f"the accent at {share}"] = in_oklab(rgb(TONES["accent"]), share, ink), surface
    for share in shares(r"oklab, var\(--tone\)"):
        for name, tone in TONES.items():
            pairs[f"a {name} badge"] = in_oklab(rgb(tone), share, ink), over(rgb(tone), tint, surface)
    for agent in (*SERIES, JUDGE):
        pairs[f"initials on {agent}"] = WHITE, over(rgb(agent), face, BLACK)
        for share in shares(r"oklab, var\(--agent\)"):
            pairs[f"{agent} at {share}"] = in_oklab(rgb(agent), share, ink), over(rgb(agent), 0.16, page)

    ratios = {name: round(float(contrast(*pair)), 2) for name, pair in pairs.items()}
    assert {name: ratio for name, ratio in ratios.items() if ratio < LEAST} == {}
