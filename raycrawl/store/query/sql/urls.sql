-- The state of every URL that the crawl has seen. Each URL is fetched, failed, skipped or waiting.

-- Every way in which a URL has been seen: as a link or a redirect, as a seed, in a sitemap, or from a form.
-- The links on the pages of a list are only stored, so they do not count.
-- The URL gets the fraction `share` of `cash`. For a link, a resume first applies the crawl order's `cash_flow`.
create view _sightings with (defer_binding) as
select link.target as url, source as via, link.nofollow,
    if(outcome = 'redirect', depth, depth + 1) as depth,
    if(outcome = 'redirect', hops + 1, 0) as hops,
    cash, if(link.nofollow, 0, link_share) as share, outcome <> 'redirect' as is_link, fetched_at as seen_at,
    false as bare, false as is_foreign, round, coalesce(list_contains(unsafe_links, link.target), false) as is_unsafe,
    false as is_listed
from (
    select url as source, round, unsafe_links, outcome, depth, hops, fetched_at, cash, link_share, unnest(links) as link
    from _fetches where final and (outcome = 'redirect' or _judges_links())
)
union all by name
select url, via, false as nofollow, depth, 0 as hops, 1.0 as cash, 1.0 as share, false as is_link,
    reason is not distinct from 'bare' as bare, false as is_foreign, 0 as round, false as is_unsafe, false as is_listed,
    decided_at as seeded_at
from _seed_added
union all by name
select entry.url, sitemap as via, false as nofollow, 1 as depth, 0 as hops, share as cash, 1.0 as share,
    false as is_link, false as bare, entry.is_foreign, round, false as is_unsafe, true as is_listed
from _entries where not entry.is_sitemap and _judges_links()
union all by name
-- A page that is to be rendered is seen here too, since the row that linked to it may have been lost in a crash.
select url, via, false as nofollow, depth, 0 as hops, 0.0 as cash, 0.0 as share, false as is_link, false as bare,
    false as is_foreign, 0 as round, false as is_unsafe, false as is_listed
from _requeued where reason = 'render' and depth > 0
union all by name
select url, via, false as nofollow, depth, 0 as hops, 1.0 as cash, 1.0 as share, false as is_link, false as bare,
    false as is_foreign, 0 as round, false as is_unsafe, false as is_listed
from _form_submitted;

-- The forms that may have been posted. No other decision counts for one of them, or a later run might post it again.
create view _sent_forms with (defer_binding) as
select url from (
    select url, reason, run, decided_at from _skipped where reason = 'answer_lost'
    union all
    select url, reason, run, decided_at from _requeued where reason = 'not_sent'
)
group by url having arg_max(reason, (run, decided_at)) = 'answer_lost';

-- The URLs that are not waiting. A later decision overrules an earlier decision, and it overrules a failure. It does
-- not overrule a good fetch, unless that was a redirect which led back to itself, or a page that is queued for
-- rendering. Such a page waits only until the next run begins, since each run finds out whether it can render.
-- `left_out_as` says why the URL keeps the crawl from being complete, and is null if it does not.
create view _settled with (defer_binding) as
with decisions as (
    select *, max((run, decided_at)) filter (not is_skip and reason = 'render') over (partition by url) as queued_to_render
    from (
        select *, true as is_skip from _skipped
        union all by name
        select url, outcome as reason, error as detail, 0 as depth, via, run, decided_at, left_out_as, true as is_skip,
            true as is_failure
        from _request_failed where kind = 'page'
        union all by name
        select *, false as is_skip from _requeued
    )
    where reason = 'answer_lost' or url not in (from _sent_forms)
    qualify row_number() over (partition by url order by run desc, decided_at desc) = 1
), joined as (
    select url, finish, decision,
        decision.reason is not distinct from 'render' and decision.run >= latest_run as is_to_render,
        finish.url is not null and (
            finish.is_good and not is_to_render
                and (finish.outcome = 'ok' or decision.reason is distinct from 'redirect_circle')
            or decision.url is null or finish.last_finished > (decision.run, decision.decided_at)) as is_finished
    from _finishes finish full join decisions decision using (url),
        (select greatest(max(run), _runs_when_opened()) as latest_run from _decisions)
)
select url,
    case
        when is_finished then if(finish.is_good, 'fetched', 'failed')
        when decision.is_failure or decision.reason = 'answer_lost' then 'failed'
        else 'skipped'
    end as state,
    if(is_finished, finish.outcome, decision.reason) as reason,
    if(is_finished, finish.error, decision.detail) as detail,
    if(is_finished, finish.depth, decision.depth) as depth,
    if(is_finished, finish.via, decision.via) as via,
    if(is_finished, finish.status, null) as status,
    case
        when not is_finished then decision.left_out_as
        when finish.outcome = 'ok' and decision.queued_to_render > (finish.run, finish.fetched_at)
            then 'needs_rendering'
        else finish.left_out_as
    end as left_out_as
from joined
where is_finished or decision.is_skip;

-- The stored pages that are waiting to be fetched again and rendered.
create view _awaiting_render with (defer_binding) as
select url, host, depth, via, hops, cash from (from _pages where needs_rendering) anti join _settled using (url);

create view skipped with (defer_binding) as
select url, reason, detail, depth, via from _settled where state = 'skipped';

create view frontier with (defer_binding) as
select url, min(depth) as depth, first(via order by nofollow, depth, via nulls first) as via
from _sightings anti join _settled using (url)
group by url;

create view _urls with (defer_binding) as
from _settled
union all by name
select url, 'waiting' as state, depth, via from frontier;

create view urls with (defer_binding) as
select url, state, reason, detail, depth, via from _urls;
