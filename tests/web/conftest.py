import pytest


@pytest.fixture(params=["scanner", "lexbor"])
def either_reader(request, monkeypatch):
    if request.param == "lexbor":
        monkeypatch.setattr("raycrawl.web.html.markup.HAS_SCANNER", False)
