"""`raycrawl control`: write an operator's commands to a crawl's folder, and wait until a running crawl obeys them.

The folder is the only channel, so this works from any machine that can write to it, and while no crawl is running.
"""

import os
import time
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer

from raycrawl.cli.options import FolderArgument
from raycrawl.cli.output.formats import say
from raycrawl.config.commands import OVERRIDABLE
from raycrawl.config.job import Job, Login
from raycrawl.errors import BadInput
from raycrawl.inputs.job_file import Settings, assign, make_job
from raycrawl.inputs.lists.seed_lists import LONG_LIST, read_lists, seeds_in
from raycrawl.inputs.seeds import parse_seed
from raycrawl.records.decisions import Command, SeedAdded
from raycrawl.records.requests import Request
from raycrawl.store.files.claim import live_progress
from raycrawl.store.files.folder import Folder
from raycrawl.store.resume.journal import Journal
from raycrawl.store.runs.seed_decisions import record_seeds
from raycrawl.store.runs.seed_lists import new_lists, store_rows
from raycrawl.store.runs.stored_job import require_secrets, stored_settings
from raycrawl.store.tables.command_log import CommandLog, give_commands
from raycrawl.web.http.logins import VARIABLE, Logins
from raycrawl.web.http.masking import Masking
from raycrawl.web.urls import host_of, origin_of

_SECONDS_TO_WAIT = 30.0
_OVERRIDABLE_FOR_A_DOMAIN = ("politeness.delay",)
_KEPT = "The command is kept for the next run."


class Verb(StrEnum):
    """What the operator tells the crawl to do."""

    PAUSE = "pause"
    RESUME = "resume"
    STOP = "stop"
    ADD = "add"
    BLOCK = "block"
    UNBLOCK = "unblock"
    SET = "set"


_FOR_THE_WHOLE_CRAWL = (Verb.PAUSE, Verb.RESUME, Verb.STOP)


def main(
    folder: FolderArgument,
    verb: Annotated[Verb, typer.Argument(metavar="pause|resume|stop|add|block|unblock|set")],
    values: Annotated[list[str] | None, typer.Argument(metavar="[URL... | DOMAIN... | KEY=VALUE...]")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="FILE", help="With add: a list of URLs or domains.")] = None,
    seeds_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="With --seeds: a heading or a number. Default: the crawl's.")
    ] = None,
    domain: Annotated[str | None, typer.Option(help="With set politeness.delay: for this domain alone.")] = None,
) -> None:
    control(folder, verb, values or [], seeds, domain, seeds_column)


def control(
    location: str,
    verb: str,
    values: list[str],
    seeds_file: str | None,
    domain: str | None,
    seeds_column: str | None = None,
) -> None:
    """Give the command to the crawl in `location`. If any of its values is bad, nothing is written."""
    folder = Folder(location)
    manifest = folder.require_crawl()
    run = manifest.get("runs", 0)
    if seeds_column and not seeds_file:
        raise BadInput("--seeds-column goes only with --seeds")
    seeds_column = seeds_column or manifest.get("job", {}).get("seeds_column")
    _check_arguments(verb, values, seeds_file, domain)
    if verb == Verb.ADD:
        number = _add(folder, run, make_job({"seeds": values, "seeds_file": seeds_file, "seeds_column": seeds_column}))
    elif verb == Verb.STOP and live_progress(folder) is None:
        say("No crawl is running there.")
        return
    else:
        number = give_commands(folder, run, _commands(folder, verb, values, domain))
    is_running = verb == Verb.STOP or live_progress(folder) is not None
    say(_wait_until_obeyed(folder, verb, number) if is_running else f"No crawl is running there. {_KEPT}")


def _wait_until_obeyed(folder: Folder, verb: str, number: int) -> str:
    """Watch the crawl's heartbeat until it has read the command file with this number. Return what to tell the user."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while (news := live_progress(folder)) is not None:
        # The heartbeat's key `orders` holds the number of the latest command file that the crawl has read.
        if verb != Verb.STOP and news.get("orders", 0) >= number:
            return "The command is in force."
        if time.monotonic() > deadline:
            return "The command is recorded, but the crawl has not yet carried it out."
        time.sleep(0.1)
    return "The crawl has stopped." if verb == Verb.STOP else f"The crawl has stopped. {_KEPT}"


def _check_arguments(verb: str, values: list[str], seeds_file: str | None, domain: str | None) -> None:
    if (seeds_file and verb != Verb.ADD) or (domain is not None and verb != Verb.SET):
        raise BadInput("--seeds goes only with add, and --domain only with set")
    if verb in _FOR_THE_WHOLE_CRAWL:
        if values:
            raise BadInput(f"{verb} acts on the whole crawl, and takes no arguments")
    elif not (values or seeds_file):
        wanted = {"add": "URLs, or --seeds FILE", "set": "KEY=VALUE, such as politeness.delay=2"}.get(verb, "a domain")
        raise BadInput(f"{verb} takes {wanted}")


def _add(folder: Folder, run: int, given: Job) -> int:
    """Store the seeds of `given`, and return the number of the file of commands that announces them.

    A driver holds a whole file of commands in memory. So a long list goes into the journal, from which the driver is
    told to load its shards again.
    """
    job = _job_with_logins(folder)
    lists = read_lists(given, _masking_for(job), say)
    for each in lists:
        each.finish()
    _check_for_unknown_secrets(job, seeds_in(lists))
    if sum(each.seeds for each in lists) > LONG_LIST:
        record_seeds(folder, run, lists, Journal(folder, is_fixed=True).seed_urls())
        number = give_commands(folder, run, [Command(Verb.ADD)])
    else:
        seeds = {seed.url: SeedAdded(seed.url, "bare" if seed.bare else None) for seed in seeds_in(lists)}
        number = give_commands(folder, run, seeds.values())
    for rows in new_lists(folder, lists):
        store_rows(folder, rows)
    return number


def _commands(folder: Folder, verb: str, values: list[str], domain: str | None) -> list[Command]:
    if verb in _FOR_THE_WHOLE_CRAWL:
        return [Command(verb)]
    if verb == Verb.SET:
        return [_set_command(value, None if domain is None else _parse_domain(domain)) for value in values]
    domains = list(map(_parse_domain, values))
    if verb == Verb.UNBLOCK:
        _require_blocked(folder, domains)
    return [Command(verb, domain=name) for name in domains]


def _parse_domain(text: str) -> str:
    seed = parse_seed(text.strip().removeprefix("*").removeprefix("."))
    if seed is None:
        raise BadInput(f"{text[:200]!r} is not a domain, a host or a URL")
    return host_of(seed.url)


def _require_blocked(folder: Folder, domains: list[str]) -> None:
    overrides = CommandLog(folder).overrides
    for name in set(domains) - overrides.blocked:
        parent = overrides.blocking_domain(name)
        raise BadInput(f"{name} is blocked as part of {parent}" if parent else f"{name} is not blocked")


def _set_command(assignment: str, domain: str | None) -> Command:
    """A key may leave out `politeness.`, and the value `default` withdraws an earlier `set`."""
    key, equals_sign, value = assignment.partition("=")
    key = key.strip() if "." in key else f"politeness.{key.strip()}"
    allowed = _OVERRIDABLE_FOR_A_DOMAIN if domain else OVERRIDABLE
    if key not in allowed:
        raise BadInput(f"{key} cannot be set here, only {', '.join(allowed)}; for others, stop and resume with --set")
    if value.strip() == "default":
        return Command("set", domain=domain, key=key)
    # The value goes through a job, so that it is checked and its unit is read as in a job file.
    settings: Settings = {}
    assign(settings, key + equals_sign + value)
    checked = getattr(make_job(settings).politeness, key.removeprefix("politeness."))
    return Command("set", domain=domain, key=key, value=checked)


def _job_with_logins(folder: Folder) -> Job:
    stored = stored_settings(folder.name).get("fetch", {})
    return make_job({"fetch": {key: stored[key] for key in ("hosts", "headers") if key in stored}})


def _masking_for(job: Job) -> Masking:
    """Return a masking that knows the crawl's secrets, as far as their variables are set for this command too."""
    # `Logins` refuses a variable that is not set. A dash satisfies it, and is too short to be masked.
    dashes = {name: "-" for login in job.fetch.hosts.values() for name in _unset_variables(login)}
    return Masking(job, Logins(job.fetch.hosts, os.environ | dashes))


def _check_for_unknown_secrets(job: Job, seeds: Iterable[Request]) -> None:
    """The folder stores no secret, so one whose variable is not set for this command cannot be recognised in a seed.

    A seed is refused where that is most likely and the user can mend it: on a host whose login takes such a variable.
    Otherwise the user is warned. A seed that is only an origin holds no secret, and needs neither.
    """
    unset = {host: variables for host, login in job.fetch.hosts.items() if (variables := _unset_variables(login))}
    if not (unset or _has_withheld_secrets(job)):
        return
    named = {_parse_domain(host): host for host in unset}
    is_any_at_risk = False
    for url in (seed.url for seed in seeds if seed.url != origin_of(seed.url) + "/"):
        is_any_at_risk = True
        if host := named.get(host_of(url)):
            raise BadInput(
                f"fetch.hosts.{host}: set {' and '.join(sorted(unset[host]))} in the environment as for the crawl, "
                "so that a secret in these seeds is recognised and not stored"
            )
    if is_any_at_risk:
        say("the crawl has secrets that this command does not know; if a seed holds one, it is stored as you typed it")


def _unset_variables(login: Login) -> set[str]:
    return {name for name in VARIABLE.findall(login.model_dump_json()) if not os.environ.get(name)}


def _has_withheld_secrets(job: Job) -> bool:
    """Whether the stored job had literal secrets, which were left out when it was stored."""
    try:
        require_secrets(job)
    except BadInput:
        return True
    return False
