"""Browser windows. Opening one costs about as much as a short test, so most tests share one."""

import pytest

WAIT_MS = 60_000  # Only ends a test that has already failed.
_DESKTOP = {"width": 1280, "height": 900}
_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => { throw new Error(event.violatedDirective); });
"""


def own_window(**options):
    """For a test that does what cannot be undone: a false clock, an init script, a dialog's handler."""
    return pytest.mark.parametrize("page", [options], ids=["own window"], indirect=True)


class Window:
    def __init__(self, browser, **options):
        self.context = browser.new_context(
            viewport=_DESKTOP,
            ignore_https_errors=True,  # The proxy in test_nginx.py has a certificate that the test made.
            timezone_id="America/New_York",
            reduced_motion="reduce",  # Without a GPU, a spinner keeps a core busy.
            **options,
        )
        self.context.set_default_timeout(WAIT_MS)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.page, self._errors, self._origins = self.context.new_page(), [], set()
        self.page.on("pageerror", lambda error: self._errors.append(str(error)))
        self.page.on("request", lambda request: self._origins.add(request.url.split("/")[2]))

    def tidy(self):
        """Leaves nothing that the next test could meet."""
        for other in self.context.pages[1:]:
            other.close()
        self.page.evaluate("location.protocol.startsWith('http') && sessionStorage.clear()")
        self.page.goto("about:blank")
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.set_viewport_size(_DESKTOP)
        self.page.emulate_media(media="screen", color_scheme="light")

    def check(self):
        """Fails on a script error, a breach of the security policy or a request to another origin."""
        errors, origins, self._errors, self._origins = self._errors, self._origins, [], set()
        assert errors == []
        assert len(origins) == 1
