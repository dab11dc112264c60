"""Makes front-door.png again, from the report that output.md shows. It needs Chromium, playwright and Pillow."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import docalc as dc
from docalc.render.report import report

HERE = Path(__file__).parent

result = dc.identify("P(Cancer | do(Smoking))", HERE.parent / "examples" / "front-door.dagitty")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 600}, device_scale_factor=1.25)
    page.set_content(report(result, "html"))
    shot = Image.open(io.BytesIO(page.screenshot(full_page=True)))
shot.quantize(128, Image.Quantize.FASTOCTREE).save(HERE / "front-door.png", optimize=True)
