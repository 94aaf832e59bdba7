"""Finds, before a crawl starts, the mistakes in a job's selectors and items that their models cannot see."""

import re

from raycrawl.config.job import Job
from raycrawl.config.selections import SCOPE, require_distinct
from raycrawl.errors import BadInput
from raycrawl.web.html.selectors import selector_problem

_IS_ITEM_NAME = re.compile(r"\w[\w-]{0,63}").fullmatch


def check_selections(job: Job) -> None:
    """Raises BadInput, with the job key at fault."""
    for name, field in job.extract.items():
        if field.selector == SCOPE or not (field.selector or (field.json_path and not field.attribute)):
            raise BadInput(f"extract.{name}: give a selector, or json alone to read a JSON body")
        _check_selector(f"extract.{name}", field.selector)
    try:
        require_distinct(job.items)
    except ValueError as error:
        raise BadInput(f"items: {error}") from None
    for name, item in job.items.items():
        if not _IS_ITEM_NAME(name):
            raise BadInput(f"items: {name!r} cannot name a view; use up to 64 letters, digits, _ and -")
        _check_selector(f"items.{name}.selector", item.selector)
        for column, field in item.fields.items():
            _check_selector(f"items.{name}.fields.{column}", field.selector, is_relative=True)
    for number, rule in enumerate(job.follow):
        _check_selector(f"follow.{number}.selector", rule.selector)
    _check_selector("content", job.content)
    if job.content and not job.finds_main_content:
        raise BadInput("content: it chooses what goes into markdown and main_text, so set one of those to true")
    for host, login in job.fetch.hosts.items():
        _check_selector(f"fetch.hosts.{host}.form.success", login.form.success if login.form else None)


def _check_selector(key: str, selector: str | None, *, is_relative: bool = False) -> None:
    if selector and (problem := selector_problem(selector, is_relative=is_relative)):
        raise BadInput(f"{key}: {problem}")
