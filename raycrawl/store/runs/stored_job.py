"""The job as the manifest stores it.

It has no seeds, because those are stored as decisions. It has no secrets, because a crawl's folder gets shared.
"""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from raycrawl.config.job import Job
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings
from raycrawl.store.files.folder import Folder
from raycrawl.web.http.credentials import may_be_secret
from raycrawl.web.http.logins import VARIABLE

_WITHHELD = "<not stored>"
# A value that names an environment variable is stored, if the rest of it is one of these words and so is no secret.
_SCHEMES = ("", "bearer", "basic", "token")


def stored_settings(out: str) -> Settings:
    """Return the settings of the latest run in `out`. They are empty if there was no run."""
    manifest = Folder(out).manifest()
    return dict(manifest.get("job", {})) if manifest else {}


def to_store(job: Job) -> Settings:
    settings = job.model_dump(mode="json", exclude={"seeds", "seeds_file", "out"})
    for key, values, name in _secret_places(settings["fetch"]):
        names_variable = VARIABLE.search(values[name]) and VARIABLE.sub("", values[name]).strip().lower() in _SCHEMES
        if not (names_variable and key.startswith("fetch.hosts")):
            values[name] = _WITHHELD
    if job.fetch.proxy and (proxy := urlsplit(job.fetch.proxy)).username:
        settings["fetch"]["proxy"] = f"http://{_WITHHELD}@{proxy.netloc.rpartition('@')[2]}"
    return settings


def require_secrets(job: Job) -> None:
    """Refuse a job that came from the manifest, if the user has not given its secrets again."""
    places = _secret_places(job.fetch.model_dump())
    withheld = [key for key, values, name in places if values[name] == _WITHHELD]
    if _WITHHELD in (job.fetch.proxy or ""):
        withheld.append("fetch.proxy")
    if withheld:
        raise BadInput(f"{', '.join(withheld)} may be secret and was not stored with the crawl: give it again")


def _secret_places(fetch: Settings) -> Iterator[tuple[str, dict[str, Any], str]]:
    """For each value that may be secret, yield its job key, the mapping that holds it, and its name there."""
    for prefix, section in [("fetch", fetch), *((f"fetch.hosts.{host}", s) for host, s in fetch["hosts"].items())]:
        for name in filter(may_be_secret, section["headers"]):
            yield f"{prefix}.headers.{name}", section["headers"], name
        for name in section.get("cookies", ()):
            yield f"{prefix}.cookies.{name}", section["cookies"], name
        for name in (form_fields := (section.get("form") or {}).get("fields", {})):
            yield f"{prefix}.form.fields.{name}", form_fields, name
        for name in ("username", "password"):
            if section.get(name):
                yield f"{prefix}.{name}", section, name
