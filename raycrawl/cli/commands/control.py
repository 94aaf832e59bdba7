"""`raycrawl control`: it leaves orders in the folder, and waits until a running crawl has taken them up."""

import os
import time

from raycrawl.cli.output.formats import say
from raycrawl.config.commands import OVERRIDABLE
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.decisions import Command, Decision
from raycrawl.store.files.claim import live_news
from raycrawl.store.files.folder import Folder
from raycrawl.store.runs.setup import read_seeds, seed_decision
from raycrawl.store.runs.stored_job import stored_settings
from raycrawl.store.tables.command_log import CommandLog, give_commands
from raycrawl.web.http.logins import VARIABLE, Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import host_of

_PATIENCE = 30.0


def control(
    location: str,
    verb: str,
    values: list[str],
    seeds_file: str | None,
    domain: str | None,
    seeds_column: str | None = None,
) -> None:
    folder = Folder(location)
    manifest = folder.require_crawl()
    run = manifest.get("runs", 0)
    if seeds_column and not seeds_file:
        raise BadInput("--seeds-column goes only with --seeds")
    seeds_column = seeds_column or manifest.get("job", {}).get("seeds_column")
    orders = _orders(folder, verb, values, seeds_file, seeds_column, domain)
    if live_news(folder) is None:
        if verb != "stop":
            give_commands(folder, run, orders)
        say("No crawl is running there." + " The order is kept for the next run." * (verb != "stop"))
        return
    number, deadline = give_commands(folder, run, orders), time.monotonic() + _PATIENCE
    while (news := live_news(folder)) is not None and (verb == "stop" or news.get("orders", 0) < number):
        if time.monotonic() > deadline:
            say("The order is recorded, but the crawl has not yet carried it out.")
            return
        time.sleep(0.1)
    if news is not None:
        say("The order is in force.")
    else:
        say("The crawl has stopped." + " The order is kept for the next run." * (verb != "stop"))


def _orders(
    folder: Folder, verb: str, values: list[str], seeds_file: str | None, seeds_column: str | None, domain: str | None
) -> list[Decision]:
    if (seeds_file and verb != "add") or (domain is not None and verb != "set"):
        raise BadInput("--seeds goes only with add, and --domain only with set")
    if verb in ("pause", "resume", "stop"):
        if values:
            raise BadInput(f"{verb} acts on the whole crawl, and takes no arguments")
        return [Command(verb)]
    if not (values or seeds_file):
        wanted = {"add": "URLs, or --seeds FILE", "set": "KEY=VALUE, such as politeness.delay=2"}.get(verb, "a domain")
        raise BadInput(f"{verb} takes {wanted}")
    if verb == "add":
        job = make_job({"seeds": values, "seeds_file": seeds_file, "seeds_column": seeds_column})
        hidden = _masking_of(folder).hidden_url
        return [seed_decision(hidden(url), bare) for url, bare in read_seeds(job, say).items()]
    if verb == "set":
        return [_setting(value, None if domain is None else _domain(domain)) for value in values]
    names = list(map(_domain, values))
    if verb == "unblock":
        overrides = CommandLog(folder).overrides
        for name in set(names) - overrides.blocked:
            covering = overrides.block_on(name)
            raise BadInput(f"{name} is blocked as part of {covering}" if covering else f"{name} is not blocked")
    return [Command(verb, domain=name) for name in names]


def _domain(text: str) -> str:
    seed = parse_seed(text.strip().removeprefix("*").removeprefix("."))
    if seed is None:
        raise BadInput(f"{text[:200]!r} is not a domain, a host or a URL")
    return host_of(seed.url)


def _setting(assignment: str, domain: str | None) -> Decision:
    key, _, text = (part.strip() for part in assignment.partition("="))
    key = key if "." in key else f"politeness.{key}"
    if key not in (allowed := OVERRIDABLE[:1] if domain else OVERRIDABLE):
        raise BadInput(f"{key} cannot be set here, only {', '.join(allowed)}; for others, stop and resume with --set")
    if text == "default":
        return Command("set", domain=domain, key=key)
    settings: Settings = {}
    assign(settings, key + assignment[len(assignment.partition("=")[0]) :])
    return Command("set", domain=domain, key=key, value=getattr(make_job(settings).politeness, key.partition(".")[2]))


def _masking_of(folder: Folder) -> Masking:
    """It knows the secrets that the crawl's job takes from variables, as far as they are set here too."""
    job = make_job({"fetch": {"hosts": stored_settings(folder.name).get("fetch", {}).get("hosts", {})}})
    unset = {name: "-" for login in job.fetch.hosts.values() for name in VARIABLE.findall(login.model_dump_json())}
    return Masking(job, Logins(job.fetch.hosts, unset | {name: value for name, value in os.environ.items() if value}))
