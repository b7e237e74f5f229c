"""Run the README's example, and save the first screen of its report as docs/report.png."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[2] / "docs" / "report.png"
COMMAND = ["wfkit", "tune", "banking77-llm", "--predicted", "gpt4", "--test", "0.5"]


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([sys.executable, "-m", *COMMAND], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1040, "height": 800}, device_scale_factor=1.5)
        page.goto(Path(folder, "wfkit-out", "report.html").as_uri())
        links = page.locator("nav").bounding_box()
        assert links
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1040, "height": links["y"]})


if __name__ == "__main__":
    main()
