-- Pages over time: docs/recrawl.md. A row that found a page unchanged, or failed to find out, is not `final`.

-- A field that only one of the two versions has may have been added to the job, so it is no change of the page.
create macro _fields_differ(old, new) as case when old <> new then len([
    entry for entry in map_entries(old::json::map(varchar, json))
    if map_contains(new::json::map(varchar, json), entry.key)
        and (new::json::map(varchar, json))[entry.key] is distinct from entry.value
]) > 0 else false end;

-- The same holds for a name in `items`, and for a field of an item. Items are compared in the order of the page.
create macro _item_lists_differ(old, new) as coalesce(len(old) <> len(new) or list_contains(
    [_fields_differ(pair[1]::varchar, pair[2]::varchar) for pair in list_zip(old, new)], true), false);

create macro _items_differ(old, new) as case when old <> new then list_contains([
    _item_lists_differ(named.value, (new::json::map(varchar, json[]))[named.key])
    for named in map_entries(old::json::map(varchar, json[]))
    if map_contains(new::json::map(varchar, json[]), named.key)
], true) else false end;

-- The history of each URL that a recrawl has finished: every row that made it a page, or found it moved or gone.
-- A URL is live while it is a page and no soft 404.
create view _states with (defer_binding) as
select fetch_id, url, round, fetched_at, status, via, outcome = 'ok' as is_page,
    is_page and not _is_soft_404(
        soft_404, needs_rendering or is_queued is true, url, depth, coalesce(content_key, digest), filler
    ) as is_live,
    lag(fields) over history as earlier_fields, lag(items) over history as earlier_items,
    _fields_differ(earlier_fields, fields) or _items_differ(earlier_items, items) as has_new_fields,
    lag(fetch_id) over history as earlier, coalesce(lag(is_live) over history, false) as was_live,
    lead(fetched_at) over history as ended_at, max(round) over history > 0 as is_recrawled
from _answers semi join (select url from _fetches where final and round > 0) using (url)
left join _content_keys using (digest) left join _fillers using (host)
left join _queued_to_render using (fetch_id)
where final and kind = 'page' and overrules
window history as (partition by url order by run, fetched_at, fetch_id);

create view versions with (defer_binding) as
select * exclude (ended_at, method, request_key, concluded, is_error, drawn_from),
    fetched_at as valid_from, ended_at as valid_to
from fetches left join (select fetch_id, ended_at from _states) using (fetch_id)
where final and kind = 'page' and outcome = 'ok' and (ended_at is not null or fetch_id not in (from _superseded));

-- The size of each edit, where a recrawl has recorded it.
create view _judged with (defer_binding) as
select fetch_id, min(size) as size from _edit_judged group by all;

-- The size of each other edit. `_size_of_edit` is a slow Python function, which is why a recrawl records its answers.
create view _unjudged with (defer_binding) as
with pairs as materialized (
    select fetch_id, earlier, url from _states anti join _judged using (fetch_id)
    where is_recrawled and is_live and was_live
), contents as materialized (
    select fetch_id, host, _version(f) as content
    from _fetches f semi join (select fetch_id from pairs union select earlier from pairs) using (fetch_id)
)
select pairs.fetch_id, url, _size_of_edit(old.content, new.content, coalesce(noise, '{}')) as size
from pairs join contents old on old.fetch_id = earlier join contents new on new.fetch_id = pairs.fetch_id
left join _noise on _noise.host = new.host;

-- Fields and items are compared here, since `raycrawl extract` can change them after an edit was judged.
create view changes with (defer_binding) as
select url, case when not was_live then 'created' when is_live then 'updated' else 'deleted' end as event,
    fetched_at as seen_at, if(judged = 'none' and has_new_fields, 'minor', judged) as size, round, status, fetch_id,
    if(was_live, earlier, null) as previous_id
from _states left join (from _judged union all select fetch_id, size from _unjudged) edits(fetch_id, judged)
    using (fetch_id)
where is_recrawled and (is_live <> was_live or size <> 'none');
