"""What the output says of the forms and their searches, in the sequence in which `Searches.restore` takes it."""

from collections.abc import Iterator

from raycrawl.config.job import Job
from raycrawl.records.forms import TEXT_FOR_WORDS, FormEvent, FormFindings, FormSighting, StoredResult, Submission
from raycrawl.store.query.reader import BoundedReader
from raycrawl.web.forms.usage import form_from_json
from raycrawl.web.http.logins import NamedHosts

_PAGES_FOR_WORDS = 2000  # This many pages of each domain are read again for their words.

_FORMS_AND_RESULTS = f"""
    with answers as (
        select url, outcome, status, result_rows,
            [link for link in links if not coalesce(list_contains(unsafe_links, link.target), false)] as links
        from _current where submission is not null
    )
    select id, first.form as form, first.page as url, first.depth as depth, text, null::timestamptz as began
    from _forms join (select fetch_id, left(text, {TEXT_FOR_WORDS}) as text from _fetches where forms is not null) pages
        on pages.fetch_id = first.fetch_id
    where not is_on_results_only and first.refusal is distinct from 'login'
    union all by name
    select id, url, began, submission, outcome, status, links, result_rows, settled.url is null as is_waiting
    from _submissions left join answers using (url) left join (select url from _settled) settled using (url)
    order by id, began nulls first"""

_TEXTS = f"""
    select url, left(text, {TEXT_FOR_WORDS}) from _fetches semi join (
        select fetch_id from _fetches
        where final and text is not null and submission is null
            and domain in (select domain from _fetches where submission is not null)
        qualify row_number() over (partition by domain order by fetched_at) <= {_PAGES_FOR_WORDS}
    ) using (fetch_id)"""


def form_history(reader: BoundedReader, job: Job) -> Iterator[list[tuple[str, FormEvent]]]:
    """Yield batches of events, each with a URL whose shard it is for."""
    hosts = NamedHosts(job)
    for records in reader.record_batches(_FORMS_AND_RESULTS, batch=200):
        batch: list[tuple[str, FormEvent]] = []
        for row in records:
            if row["form"]:
                form = form_from_json(row["form"])
                batch.append((form.action, FormSighting(form, row["url"], row["depth"], row["text"] or "")))
                continue
            followed = (link for link in row["links"] or () if not link["nofollow"] or hosts.is_own(row["url"]))
            links = tuple((link["target"], link["anchor"] or "") for link in followed)
            rows = row["result_rows"]
            findings = None if rows is None else FormFindings(links=links, rows=tuple(map(tuple, rows)))
            location = next((target for target, _ in links), None) if row["outcome"] == "redirect" else None
            submission = Submission.from_json(row["submission"])
            stored = StoredResult(row["url"], submission, row["is_waiting"], findings, location, row["status"])
            batch.append((row["url"], stored))
        yield batch
    for texts in reader.batches(_TEXTS, batch=500):
        yield [(url, (url, text)) for url, text in texts]
