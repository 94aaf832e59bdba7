-- One row for each row of the input, with where its seed ended: docs/lists.md.
-- `_stored_seeds` has the rows of the files in seeds/, which store/runs/seed_lists.py writes.

-- A list that is given again under the same name replaces its bad rows, and each row whose seed it still has.
-- The folders of older formats have no rows, so there the journal's seeds stand in for them.
create view _seed_rows with (defer_binding) as
with lists as materialized (
    select list_source, list_number, min(list_number) over same as first, max(list_number) over same as last
    from (select distinct list_source, list_number from _stored_seeds)
    window same as (partition by list_source)
), later_rows as (
    select list_source, list_number, url from _stored_seeds where list_number in (select list_number from lists where list_number > first)
)
-- Seeds that no file gave are numbered only if their numbers cannot be taken for a file's lines.
select given.* replace (if(given.list_source = '' and exists (from lists where list_source <> ''), null, given.line) as line)
from _stored_seeds given anti join later_rows later
    on later.list_source = given.list_source and later.list_number > given.list_number and later.url = given.url
where given.url is not null or given.list_number in (select last from lists)
union all by name
select distinct url as input, url, 0 as list_number
from (select url from _seed_added where depth = 0 and via is null) anti join (select url from _stored_seeds) using (url);

-- The state of each URL that is not waiting, with the row that gave it that state, and the URL that was tried next.
-- That is the target of a redirect, or another spelling of a bare domain.
create view _seed_steps with (defer_binding) as
with redirects as (
    select fetch_id, links[1].target as target from _fetches where final and outcome = 'redirect'
), spellings as (
    select via as url, arg_max(url, (run, decided_at)) as spelling from _seed_added
    where depth = 0 and via is not null group by via
)
select settled.url, settled.state, settled.status, settled.reason, finish.fetch_id,
    if(settled.reason in ('no_https', 'www_only'), spelling, target) as next_url
from _settled settled
left join _finishes finish on finish.url = settled.url and finish.outcome = settled.reason
left join redirects using (fetch_id)
left join spellings on spellings.url = settled.url;

-- Each seed counts its own redirects, so seeds that redirect to each other can make a loop, or a chain of any length,
-- that no request has met. Those end as the crawler would have ended them.
create view seeds with (defer_binding) as
with recursive given as not materialized (
    from _seed_rows
), steps as materialized (
    from _seed_steps
), walks(seed, url, trail) as (
    select url, next_url, [url] from steps where next_url is not null and url in (select url from given)
    union all
    select seed, next_url, list_append(trail, url) from walks join steps using (url)
    where next_url is not null and not list_contains(trail, url) and len(trail) < 50
), ends as (
    select seed, url, list_contains(trail, url) as is_loop from walks
    qualify row_number() over (partition by seed order by len(trail) desc) = 1
)
select given.line, given.input, given.url, coalesce(ends.url, given.url) as final_url,
    case
        when given.url is null then 'skipped'
        when ends.is_loop then 'failed'
        when steps.next_url is not null then 'skipped'
        else coalesce(steps.state, 'waiting')
    end as state,
    steps.status,
    case
        when given.url is null then given.reason
        when ends.is_loop then 'redirect_loop'
        when steps.next_url is not null then 'too_many_redirects'
        else coalesce(steps.reason, set_aside.reason)
    end as reason,
    steps.fetch_id,
    given.* exclude (line, input, url, reason, list_source, list_number)
from given
left join ends on ends.seed = given.url
left join steps on steps.url = coalesce(ends.url, given.url)
left join _set_aside set_aside on set_aside.url = _origin(coalesce(ends.url, given.url)) || '/'
order by given.list_number, given.line, given.url;
