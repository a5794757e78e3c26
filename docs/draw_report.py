"""Save the top of the demo's report as images/report.png. Run `make demo` first."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
WIDTH = 1000

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": WIDTH, "height": 2000}, device_scale_factor=1.5)
    tab.goto((DOCS.parent / "build/demo/report.html").as_uri())
    tab.add_style_tag(content="body { font-family: Arial, sans-serif }")  # alike on any machine
    findings = tab.locator("#findings").bounding_box()
    top = {"x": 0, "y": 0, "width": WIDTH, "height": findings["y"] + findings["height"] + 28}
    tab.screenshot(path=DOCS / "images/report.png", clip=top)
