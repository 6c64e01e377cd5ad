"""The HTML pages, in a real browser."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import CASES, case, field, grainy, page, print_on
from PIL import Image

import firstspike as fs
from firstspike.batch.previews import previews
from firstspike.batch.report import BatchReport
from firstspike.batch.running import Note, Outcome
from firstspike.engine.protocol import Decision
from firstspike.scores import entropy, f_measure

sync_api = pytest.importorskip("playwright.sync_api")
TRAP = "<img src=x onerror=alert(1)> #?.png"


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        tab, faults = (
            playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]).new_page(),
            [],
        )
        tab.on(
            "request",
            lambda request: request.url.startswith(("data:", "file:")) or faults.append(request.url),
        )
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: faults.append(message.text))  # such as a load that was blocked
        yield tab
        assert faults == []


def test_a_thousand_pages_with_the_doubtful_one_first(command, here, tab):
    Path("in").mkdir()
    Image.fromarray(page((60, 100))[0]).save(f"in/{TRAP}")
    for index in range(998):
        os.link(f"in/{TRAP}", f"in/p{index:03}.png")
    Image.fromarray(grainy(180 - 24 * print_on((300, 400), 14), 10)).save("in/z-faint.png")
    Path("in/broken.png").write_text("x")
    command("segment", "in", "-o", "out")
    assert "(1,000 up to date)" in command("segment", "in", "-o", "out", "--report", "pages/r.html")[1]

    tab.goto((here / "pages" / "r.html").as_uri())
    captions = tab.locator("figcaption").all_inner_texts()
    assert len(captions) == 1001
    assert (
        "broken.png" in captions[0],
        "z-faint.png" in captions[1],
        captions[2].strip().splitlines()[0],
    ) == (
        True,
        True,
        f"in/{TRAP}",
    )
    assert tab.locator("img").count() == 2000
    last = tab.locator("img").last
    last.scroll_into_view_if_needed()
    assert last.evaluate("async image => { await image.decode(); return image.naturalWidth }") == 100
    tab.locator("#fine a").first.click()
    assert np.array_equal(
        tab.locator("img").evaluate("image => [image.naturalWidth, image.naturalHeight]"), [100, 60]
    )


GUTTER = CASES / "images" / "gutter.png", "--truth", CASES / "masks" / "gutter.png"


def all_pictures_load(tab):
    return tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize(
    ("name", "step", "model"),
    [("paper", 340, fs.Paper(t_threshold=5)), ("adaptive", 20, fs.Adaptive(sensitivity=1))],
)
def test_the_slider_of_a_sweep_gives_the_real_mask(command, here, tab, name, step, model):
    assert command("sweep", *GUTTER, "--model", name, "-o", "s.html")[0] == 0
    tab.goto((here / "s.html").as_uri())
    before = tab.locator("#scores:not(:empty)").inner_text()
    tab.locator("#deadline").fill(str(step))
    image, truth = case("gutter")
    mask = fs.segment(image, model)
    assert (
        before
        != tab.locator("#scores").inner_text()
        == f"Entropy {entropy(mask):.6f}, F {f_measure(~mask, truth):.1f}"
    )
    row = "canvas => [...canvas.getContext('2d').getImageData(0, 75, canvas.width, 1).data]"
    assert np.array_equal(tab.locator("canvas").evaluate(row)[::4], mask[75] * 255)
    assert all_pictures_load(tab)


def test_compare_zooms_all_views_together(command, here, tab):
    shutil.copy(GUTTER[0], TRAP)
    assert command("compare", TRAP, *GUTTER[1:], "-o", "c.html")[0] == 0
    tab.goto((here / "c.html").as_uri())
    assert TRAP in tab.locator("h1").inner_text()
    assert {"Adaptive", "Otsu", "Sauvola", "PCNN"} < set(tab.locator("tr th:first-child").all_inner_texts())

    def views():
        return set(
            tab.locator(".view img:visible").evaluate_all(
                "all => all.map(one => getComputedStyle(one).transform)"
            )
        )

    tab.locator(".view").first.hover()
    tab.mouse.wheel(0, -100)
    tab.wait_for_function("document.getElementById('zoom').value > 0")
    (zoomed,) = views()
    tab.mouse.down()
    tab.mouse.move(60, 150, steps=3)
    tab.mouse.up()
    (moved,) = views()
    assert zoomed != moved
    assert zoomed.startswith("matrix(1.25")
    assert tab.locator(".errors:visible").count() == 0
    tab.locator("#errors").check()
    assert (tab.locator(".errors:visible").count() >= 6, tab.locator(".mask:visible").count()) == (True, 0)
    assert all_pictures_load(tab)


def test_reproduce_on_our_own_pictures_says_so(command, here, tab):
    assert command("reproduce", "-o", "r.html")[0] == 0
    tab.goto((here / "r.html").as_uri())
    text = tab.locator("body").inner_text()
    assert ("do not apply to it" in text, "Reconstructed" in text, "We agree" in text) == (True, True, False)
    assert tab.locator("#noise img").count() == 3
    assert all_pictures_load(tab)


def test_a_report_sorts_by_risk_and_marks_the_place_of_a_doubt(here, tab):
    grey, report, outcomes = page((100, 200))[0], BatchReport(here), []
    doubt = {
        "doubts": ("grainy", "text may be missing"),
        "places": {"text may be missing": (50, 20, 100, 120)},
    }
    for name, risk, more in ("a", 0.02, {}), ("b", 0.3, doubt), ("c", 0.08, {}), ("d", 0.6, doubt):
        note = Note.of("", Decision(None, "dark", False, kind="page", size=3, risk=risk, **more), grey.shape)
        report.watch(Path(name), note, previews(grey, grey > 128, False))
        outcomes.append(Outcome(Path(name), [note]))
    with Path("r.html").open("wb") as file:
        report.write(file, outcomes, here)
    tab.goto((here / "r.html").as_uri())
    assert tab.locator("figcaption b").all_text_contents() == list("dbca")
    assert tab.locator(".facts").first.inner_text() == "kind “page”, size 3.0 px, risk 0.60"
    picture, place = (tab.locator(one).first.bounding_box() for one in ("img", "[data-number='2']"))
    edges = place["y"] - picture["y"], place["x"] - picture["x"], place["height"], place["width"]
    assert np.multiply(edges, 200 / picture["width"]) == pytest.approx([50, 20, 50, 100], abs=1)


def test_the_report_of_a_count(command, here, tab):
    Path("in").mkdir()
    Image.fromarray(field()).save(f"in/{TRAP}")
    Image.fromarray(field([(40, 40), (80, 130)], 16, (128, 192))).save("in/b.png")
    Image.fromarray(field([(-99, -99)])).save("in/empty.png")
    Path("in/broken.png").write_text("x")
    words = "count", "in", "-o", "t.csv", "--pixel-size", 0.5, "--overlay", "drawn"
    command(*words)
    assert "(3 up to date)" in command(*words, "--report", "pages/r.html")[1]

    tab.goto((here / "pages" / "r.html").as_uri())
    assert "5 objects in 3 images" in tab.locator("header").inner_text()
    assert "broken.png" in tab.locator("#failed").inner_text()
    assert tab.locator("#counts tbody th").all_inner_texts() == [f"in/{TRAP}", "in/b.png", "in/empty.png"]
    assert tab.locator("#counts .bar").all_inner_texts() == ["3", "2", "0"]
    assert float(tab.locator("#sizes td").nth(1).inner_text()) == pytest.approx(12, abs=0.6)
    assert tab.locator("#sizes img").evaluate("async image => { await image.decode(); return image.width }")
    tab.locator("#counts a").nth(1).click()
    card = tab.locator("figure:target")
    assert card.locator(".facts").inner_text().startswith("2 objects")
    assert (
        card.locator("img").evaluate("async image => { await image.decode(); return image.naturalWidth }")
        == 3 * 192
    )
    card.locator("a").click()
    assert tab.url.endswith("drawn/b.overlay.png")
