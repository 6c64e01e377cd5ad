"""The batch report, in a real browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import grainy, page, print_on
from PIL import Image

sync_api = pytest.importorskip("playwright.sync_api")
TRAP = "<img src=x onerror=alert(1)> #?.png"


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]).new_page()


def test_a_thousand_pages_with_the_doubtful_one_first(command, here, tab):
    Path("in").mkdir()
    Image.fromarray(page((60, 100))[0]).save(f"in/{TRAP}")
    for index in range(998):
        os.link(f"in/{TRAP}", f"in/p{index:03}.png")
    Image.fromarray(grainy(180 - 24 * print_on((300, 400), 14), 10)).save("in/z-faint.png")
    Path("in/broken.png").write_text("x")
    command("segment", "in", "-o", "out")
    assert "(1,000 up to date)" in command("segment", "in", "-o", "out", "--report", "pages/r.html")[1]

    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto((here / "pages" / "r.html").as_uri())
    captions = tab.locator("figcaption").all_inner_texts()
    assert len(captions) == 1001
    assert ("broken.png" in captions[0], "z-faint.png" in captions[1], captions[2].strip()) == (
        True,
        True,
        f"in/{TRAP}",
    )
    assert tab.locator("img").count() == 2000
    last = tab.locator("img").last
    last.scroll_into_view_if_needed()
    assert last.evaluate("async image => { await image.decode(); return image.naturalWidth }") == 100
    assert [url for url in requests if not url.startswith("data:")] == [tab.url]
    tab.locator("#fine a").first.click()
    assert np.array_equal(
        tab.locator("img").evaluate("image => [image.naturalWidth, image.naturalHeight]"), [100, 60]
    )
