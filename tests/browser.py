"""Open pages in Chromium, and list what a reader would trip on."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("BAYESFIN_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
WIDE, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 700}

_FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const text = (node) => node.textContent.trim().slice(0, 80);
  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, .math, .cell_output").forEach((node) => node.remove());
  return [
    ...all("mjx-merror").map((node) => `equation error: ${node.dataset.mjxError}`),
    ...all("mjx-mtext[style*='red']").map((node) => `unknown macro near: ${text(node.closest(".math"))}`),
    ...all(".math").filter((node) => !node.querySelector("mjx-container")).map((node) => `raw maths: ${text(node)}`),
    ...(prose.textContent.match(/.{0,30}(\\$\\$|\\\\[a-z]{3,}).{0,30}/g) || []).map((raw) => `raw LaTeX: ${raw}`),
    ...all("article img").filter((node) => !node.alt || !node.naturalWidth).map((node) => `bad image: ${node.alt}`),
    ...all(".output.stderr, .output.traceback").map((node) => `warning in an output: ${text(node)}`),
  ];
}"""

_TOO_WIDE = """(selector) => [...document.querySelectorAll(selector)]
  .filter((box) => [...box.querySelectorAll("mjx-term, table")].some((part) => part.offsetWidth > box.clientWidth + 1))
  .map((box) => `too wide at ${innerWidth} px: ${box.textContent.trim().slice(0, 60)}`)"""
# A displayed equation may scroll on a phone. These never may.
_MUST_FIT = "span.math, .pst-scrollable-table-container:has(.bayesfin-cards)"


@contextmanager
def chromium():
    """A browser that stays off the network."""
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def open_offline(browser, path):
    """Open a built page from disk. Returns it, and a list that fills with its faults."""
    page, faults = browser.new_page(viewport=WIDE), []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(("file:", "data:")), refuse)
    page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    page.on("requestfailed", lambda request: faults.append(f"failed request: {request.url}"))
    page.goto(path.resolve().as_uri(), timeout=120_000)
    page.evaluate("window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(() => 0)")
    return page, faults


def layout_faults(page):
    """Broken maths and images, and sideways scroll on a wide screen or a phone's."""
    faults = page.evaluate(_FAULTS) if page.locator("article").count() else []
    page.evaluate("document.querySelectorAll('article details').forEach((d) => (d.open = true))")
    # The sidebars slide when the screen changes, and we must not measure them on their way.
    page.add_style_tag(content="* { transition: none !important; }")
    for screen in (PHONE, WIDE):
        page.set_viewport_size(screen)
        # The theme hides what sticks out of the article, which is as bad as a scroll bar.
        excess = page.evaluate(
            """Math.max(...[...document.querySelectorAll("html, .bd-article-container")]
                 .map((box) => box.scrollWidth - box.clientWidth))"""
        )
        if excess > 1:
            faults.append(f"sideways scroll of {excess} px at a width of {screen['width']} px")
        faults += page.evaluate(_TOO_WIDE, _MUST_FIT)
    return faults + page.evaluate(_TOO_WIDE, "div.math mjx-container")
