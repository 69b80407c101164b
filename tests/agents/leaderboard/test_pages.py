"""The leaderboard, a class's board and an explanation, in a real browser."""

import os
import re
import shutil

import pytest
from support import ROOT

import fasp_envs as fasp
from fasp_agents.leaderboard import report
from fasp_agents.leaderboard.tournament import tournament

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::ResourceWarning")]
HOSTILE = '</script><img src=x onerror="document.title=1">'
PUBLISHED = ROOT / "benchmarks" / "leaderboard.html"
# Whatever sticks out of the window or its own box.
CUT = """() => [...document.querySelectorAll("main *")].filter(own => {
  const box = own.getBoundingClientRect();
  if (!own.checkVisibility() || !box.width) return false;
  const overflows = own.matches("td, .scroll") && own.scrollWidth > own.clientWidth + 1;
  return box.left < 0 || box.right > innerWidth || overflows;
}).map(own => own.outerHTML.slice(0, 80))"""
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text, .legend li, td, small")].map(own =>
  parseFloat(getComputedStyle(own).fontSize) * (own.ownerSVGElement?.getScreenCTM().a ?? 1)))"""


class Marked(fasp.FASP):
    """</script><img src=x onerror="document.title=1">"""

    actions = (HOSTILE, "rest")
    initial = HOSTILE
    discount = 0.5

    def transition(self, state, action):
        return action

    def measures(self, state):
        return float(state == "rest")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    fasp.explain("KuhnPoker", "random").save(folder / "explanation.html")
    fasp.explain(Marked(), "random").save(folder / "marked.html")
    entries = {HOSTILE: "random", "best": "optimal", "broken": ValueError(HOSTILE)}
    report.write_report([tournament(fasp.game("KuhnPoker"), entries, HOSTILE, None)], folder)
    return {"published": PUBLISHED, **{path.stem: path for path in folder.glob("*.html")}}


@pytest.fixture(scope="module")
def visit(files):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=program), []

        def opened(name, width=1280, motion="reduce"):
            options = {
                "viewport": {"width": width, "height": 800},
                "permissions": ["clipboard-read", "clipboard-write"],
            }
            page = browser.new_page(reduced_motion=motion, offline=True, **options)
            page.on("pageerror", faults.append)
            page.on("requestfailed", faults.append)
            page.goto(files[name].as_uri())
            return page

        yield opened
        browser.close()
    assert not faults


@pytest.mark.parametrize("width", [320, 390, 1280])
@pytest.mark.parametrize("name", ["published", "leaderboard", "explanation"])
def test_nothing_is_cut_or_too_small(visit, name, width):
    with visit(name, width) as page:
        page.evaluate("document.querySelectorAll('details').forEach(own => { own.open = true; })")
        assert page.evaluate(CUT) == [] and page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SMALLEST_TEXT) >= 10
        assert not re.search(r"[-−]0\.0+(?!\d)|\bnan\b", page.inner_text("main"))


@pytest.mark.parametrize("name", ["leaderboard", "marked"])
def test_users_text_stays_text(visit, name):
    with visit(name) as page:
        assert HOSTILE in page.inner_text("main") and page.title() != "1" and not page.locator("img[src=x]").count()


@pytest.mark.parametrize("width", [320, 1280])
@pytest.mark.parametrize(("game", "column"), [("SyncSoccer", "Exploitability"), ("Climbing", "With strangers")])
def test_the_first_press_sorts_the_best_to_the_top(visit, width, game, column):
    with visit("published", width) as page:
        board = page.locator(".board", has_text=f"fasp/{game}-v0")
        for is_falling in (column != "Exploitability", column == "Exploitability"):
            board.get_by_role("button", name=column).press("Enter")
            cells = board.locator(f"td[data-title='{column}']").all_inner_texts()
            figures = [float(cell.split()[0]) for cell in cells if "–" not in cell]
            assert figures == sorted(figures, reverse=is_falling) and figures[0] != figures[-1]


def test_a_command_is_copied_by_keyboard(visit):
    with visit("published") as page:
        page.locator(".board summary").first.press("Enter")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()").startswith("fasp bench --game fasp/SyncSoccer-v0")


def test_a_replay_is_paused_and_stepped_by_keyboard(visit):
    with visit("explanation") as page:
        assert page.inner_text(".player button") == "Play"  # since less motion is asked for
    with visit("explanation", motion="no-preference") as page:
        page.wait_for_function("document.querySelector('.player input').value > 0")
        page.press(".player button", "Space")
        for key in ("Tab", "Home", "ArrowRight"):
            page.keyboard.press(key)
        shown = page.eval_on_selector_all(".player img", "frames => frames.map(frame => !frame.hidden)")
        assert page.inner_text(".player button") == "Play" and shown.index(True) == sum(shown) == 1
