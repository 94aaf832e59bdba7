import pytest


@pytest.fixture(params=["scanner", "lexbor"])
def either_reader(request, monkeypatch):
    """Runs a test twice: with the compiled scanner, and with Lexbor alone."""
    if request.param == "lexbor":
        monkeypatch.setattr("raycrawl.web.compiled.IS_BUILT", False)
