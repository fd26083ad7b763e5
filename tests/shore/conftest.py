from tests.shore.browser import browser, firefox, open_page, screen, show  # noqa: F401
