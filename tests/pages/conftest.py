import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import LIVE, left_out
from tests.pages.scenes import CROWD, INSECURE_HOST, NATION, crowd_votes, nation_votes, staged
from tests.pages.windows import WAIT_MS, Window

# The address bar's pop-ups and the spare renderer would double the cost of opening a page. This list replaces
# Playwright's own, so it also names what that one turns off to keep the browser quiet and predictable.
_FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,AvoidCorsURLLoaderRestartOnRedirect,DestroyProfileOnBrowserClose,"
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,OptimizationHints,"
    "NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch"
)
_FLAGS = [
    f"--disable-features={_FEATURES_OFF}",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


# No wider than this package: Playwright keeps an event loop running, and no async test can run beside it.
@pytest.fixture(scope="package")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        left_out("left out: the page tests need chromium on PATH")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=_FLAGS, ignore_default_args=["--disable-back-forward-cache"]
        )
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def shared_window(browser):
    return Window(browser)


@pytest.fixture
def page(browser, request):
    if hasattr(request, "param"):
        window = Window(browser, **request.param)
        yield window.page
        window.context.close()
    else:
        window = request.getfixturevalue("shared_window")
        yield window.page
        window.tidy()
    window.check()


@pytest.fixture(scope="package")
def nation():
    with staged(NATION, nation_votes(), rehearsal=True) as scene:
        yield scene


@pytest.fixture(scope="package")
def crowd():
    with staged(CROWD, crowd_votes()) as scene:
        yield scene


@pytest.fixture(scope="package")
def polls():
    """One open election for all the tests of the ballot page, each of which takes links of its own."""
    with staged(LIVE, rehearsal=True) as scene:
        yield scene


@pytest.fixture(scope="package")
def unused_links(polls):
    return polls.links(200)


@pytest.fixture
def link(unused_links):
    return unused_links.pop()


@pytest.fixture
def second_link(unused_links):
    return unused_links.pop()
