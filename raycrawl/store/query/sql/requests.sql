-- Requests and runs: the views on which all the others rest.
--
-- The files of this folder define the views of docs/output.md. A name that begins with _ is not public. They read
-- `_fetches` (store/formats/views.py) and the view of each kind of decision (store/tables/decision_columns.py).
-- Every view defers its binding until it is read, so that opening a crawl is quick.

-- These two do what `origin_of` and `host_of` do in web/urls.py. They run on every link, where a call to Python would
-- be too slow. A test checks that both languages agree.
create macro _origin(url) as regexp_extract(url, '^[^/]*//[^/]*');
create macro _host(url) as rtrim(trim(regexp_extract(url, '//(\[[^\]]*\]|[^/:]*)', 1), '[]'), '.');

-- These two do what `has_payload` and `is_form` do in web/http/payloads.py.
create macro _has_payload(url) as regexp_matches(url, '^[^#]*#[A-Z]+(-form)?;');
create macro _is_form(url) as regexp_matches(url, '^[^#]*#[A-Z]+-form;');

-- The rows that were found to be a wall only after they were written. A decision names each by its URL and its start.
create view _walls with (defer_binding) as
select url, floor(started * 1e6)::bigint as started, any_value(cause) as cause from _wall_verdict
group by all having arg_max(verdict, decided_at) <> 'cleared';

-- The rows in which the site itself answered, and no wall did.
create view _answers with (defer_binding) as
select * from _fetches f anti join _walls w on w.url = f.url and w.started = epoch_us(f.fetched_at);

create view fetches with (defer_binding) as
select f.*
    exclude (
        links, sketch, entries, unsafe_links, assets, link_share, entry_shares, overrules, left_out_as, format,
        predates_sitemaps, forms, submission, result_rows)
    replace (
        final and cause is null as final, concluded and cause is null as concluded,
        if(cause is null, outcome, 'wall') as outcome, coalesce(cause, error) as error)
from _fetches f left join _walls w on w.url = f.url and w.started = epoch_us(f.fetched_at);

create view decisions with (defer_binding) as
select * exclude (left_out_as, format) from _decisions;

-- The row that gives each URL its state. A URL can have several final rows after a crash, --retry-failed or a recrawl.
-- The latest row that `overrules` wins, or else the latest row.
-- Sorting is slow, so it is left to the few URLs that have several rows.
create view _finishes with (defer_binding) as
with finals as not materialized (
    select url, fetch_id, run, fetched_at, if(kind = 'sitemap' and outcome = 'ok', kind, outcome) as outcome, status,
        error, depth, via, outcome in ('ok', 'redirect') as is_good, left_out_as, overrules
    from _answers where final
), repeated as materialized (
    select hash(url) as url_hash from _fetches where final group by all having count(*) > 1
)
select * exclude (overrules), (run, fetched_at) as last_finished from finals anti join repeated on hash(url) = url_hash
union all
select * exclude (overrules), max((run, fetched_at)) over (partition by url) -- A later row may have lost to this one.
from finals semi join repeated on hash(url) = url_hash
qualify row_number() over (partition by url order by overrules desc, run desc, fetched_at desc, fetch_id desc) = 1;

-- The final rows that another row has replaced. They are few, so a scan can drop them without holding bodies in memory.
create view _superseded with (defer_binding) as
select fetch_id from _fetches where final
except
select fetch_id from _finishes;

-- The rows of `_finishes`, with all their columns.
create view _current with (defer_binding) as
select * from _fetches anti join _superseded using (fetch_id) where final;

-- The rows that were stored before their URLs were queued for rendering. Each needs rendering, whatever it says.
create view _queued_to_render with (defer_binding) as
select fetch_id, true as is_queued from _fetches f semi join (from _requeued where reason = 'render') queued
    on queued.url = f.url and (queued.run, queued.decided_at) > (f.run, f.fetched_at);

-- The decisions about requests that are no pages, each with the state that it gives its request.
create view _request_decisions with (defer_binding) as
select kind, url, 'waiting' as state, null::varchar as reason, null::varchar as detail, depth, via, left_out_as, run,
    decided_at
from _request_queued
union all
select kind, url, 'skipped', reason, detail, depth, via, left_out_as, run, decided_at from _request_refused
union all
select kind, url, 'failed', outcome, error, null, via, left_out_as, run, decided_at from _request_failed
where kind <> 'page';

create view refused_assets with (defer_binding) as
select url, via, reason, detail from _request_refused where kind = 'asset'
qualify row_number() over (partition by url, via order by run desc, decided_at desc) = 1;

-- The state of each request that is no page, but whose end the output records.
create view _other_requests with (defer_binding) as
select 'sitemap' as kind, url, state, reason, 1 as depth, via from _sitemaps
union all
select kind, url, state, reason, depth, via from _background_requests;

-- The runs that recrawled. `budget` is null if there was no recrawl budget, and `ending` is null if the run was killed.
create view _rounds with (defer_binding) as
select run, number as round, mode, budget, ending
from _round_began left join (select run, ending from _run_ended) using (run);

create view _pauses with (defer_binding) as
select decided_at as since, lead(decided_at, 1, now()) over (order by decided_at) as until
from _command where verb in ('pause', 'resume')
qualify verb = 'pause';

create macro _seconds_paused(began, ended) as
    (select coalesce(sum(epoch(least(until, ended) - greatest(since, began))), 0) from _pauses
        where since < ended and until > began);
