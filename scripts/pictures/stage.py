"""What every picture script needs: the app with no key and an empty home, Chromium, and small PNGs."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from PIL import Image
from playwright.sync_api import Page

from tests.support.browser import App, Browser, find_chromium

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs" / "images"

# Past this, a picture is saved in 256 colours.
_LARGEST_BYTES = 150 * 1024


@dataclass(frozen=True)
class Stage:
    url: str
    squads: Path
    """A copy of the examples, which a script may change."""
    browser: Any

    def open(self, path: str = "", *, size: tuple[int, int] = (1280, 800), dark: bool = False) -> Page:
        page: Page = self.browser.open(f"{self.url}/{path}", size=size, dark=dark)
        return page


@contextmanager
def stage() -> Iterator[Stage]:
    """This process shares the app's home, so a script can start runs of its own to show."""
    chromium = find_chromium()
    if chromium is None:
        raise SystemExit("Chromium is not on PATH. Install it, and run this again.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OPENAI_", "ANTHROPIC_", "ELROI_")) and not name.endswith("_API_KEY")
        }
        own = {"ELROI_HOME": str(folder / "home"), "ELROI_LOOPBACK_ONLY": "1"}
        stack.enter_context(patch.dict(os.environ, kept | own, clear=True))
        # Away from the checkout, whose .env may hold a key.
        stack.enter_context(chdir(folder))
        squads = Path(shutil.copytree(ROOT / "squads", folder / "squads"))
        app = App(folder)
        stack.callback(app.stop)
        browser = Browser(chromium)
        stack.callback(browser.close)
        yield Stage(app.url, squads, browser)
        if browser.faults:
            raise SystemExit(f"The app went wrong: {sorted(set(browser.faults))}\n{app.log}")


def shoot(page: Page, name: str, *, top: int = 0, bottom: int | None = None) -> Path:
    """Saves docs/images/NAME.png once the page has settled, cut to the rows from `top` to `bottom`."""
    page.mouse.move(0, 0)
    page.wait_for_selector('[data-test-script-state="notRunning"]')
    page.evaluate("document.fonts.ready")
    previous, current = b"", page.screenshot(animations="disabled")
    for _ in range(20):
        if current == previous:
            break
        page.wait_for_timeout(250)
        previous, current = current, page.screenshot(animations="disabled")
    picture = Image.open(io.BytesIO(current)).convert("RGB")
    picture = picture.crop((0, top, picture.width, bottom or picture.height))
    path = IMAGES / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    picture.save(path, optimize=True)
    if path.stat().st_size > _LARGEST_BYTES:
        picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=2, dither=Image.Dither.NONE).save(
            path, optimize=True
        )
    print(f"{path.relative_to(ROOT)}: {path.stat().st_size // 1024} KB")
    return path
