import pytest

from tests.support.browsers import chromium


@pytest.fixture(scope="package")
def open_page():
    with chromium() as open_page:
        yield open_page
