-- Pages, their links, and which of them are duplicates or soft 404s: docs/duplicates.md.

create view _pages with (defer_binding) as
select * replace (needs_rendering or fetch_id in (select fetch_id from _queued_to_render) as needs_rendering)
from _current where outcome = 'ok' and kind = 'page';

-- The latest key of each body that may have a near-duplicate. Bodies with the same key have the same content.
create view _content_keys with (defer_binding) as
select digest, key as content_key from _content_key
qualify row_number() over (partition by digest order by run desc, decided_at desc) = 1;

-- A hash of what was extracted from a page. Empty lists of items count as none, since `urls` may leave them out.
create macro _extracted_hash(fields, items) as hash(fields, if(regexp_matches(items, '\[\s*\{'), items, null));

-- For each page that is a duplicate, the first page that had the same content, the same fields and the same items.
-- All the routes of an app have one shell, so a page that needs rendering is not compared with any other.
create view _originals with (defer_binding) as
select fetch_id, original from (
    select fetch_id, url,
        first(url) over (
            partition by coalesce(content_key, digest), _extracted_hash(fields, items) order by run, fetched_at, url
        ) as original
    from _pages left join _content_keys using (digest) where digest is not null and not needs_rendering
)
where original <> url;

-- A filler is the page that a host shows for a URL that it does not have. The guess at /sitemap.xml brings it to light.
create view _filler_rows with (defer_binding) as
from _answers
where kind = 'sitemap' and outcome = 'bad_sitemap' and text <> '' and hops = 0 and url = via || '/sitemap.xml';

create view _fillers with (defer_binding) as
select host, arg_max(coalesce(content_key, digest), fetched_at) as filler
from _filler_rows left join _content_keys using (digest) group by host;

-- A page is a soft 404 if its own text says so, or if it equals its host's filler. An app's filler is its shell. So a
-- page that needs rendering is not judged, and the `content` of a rendered page is that of its DOM.
create macro _is_soft_404(says_so, is_shell, url, depth, content, filler) as not is_shell and coalesce(says_so or (
    -- Many hosts use their home page as the filler, and the home page itself is no error.
    content = filler and depth > 0
        and not regexp_full_match(url, '[^/]*//[^/]*/((index|default|home)(\.\w+)?)?(#!?/?)?')
), false);

-- The noise of each host, as a JSON object of rules by URL pattern.
create view _noise with (defer_binding) as
select host, json_group_object(pattern, rules::json)::varchar as noise
from (select host, pattern, arg_max(rules, (run, decided_at)) as rules from _noise_measured group by all)
group by host;

-- This turns a row of `_fetches` into the fields of a `Version` of web/similarity/edits.py.
-- A rendered page is compared by its DOM, which is HTML in UTF-8 whatever the response was.
create macro _version(row) as {
    'at': epoch(row.fetched_at), 'digest': row.digest,
    'size': if(row.digest is null, coalesce(try_cast(row.headers['content-length'] as bigint), 0), row.bytes),
    'title': row.title, 'text': row.text, 'targets': [link.target for link in row.links], 'url': row.url,
    'body': case when row.text is null then null when row.rendered then encode(row.dom) else row.body end,
    'content_type': if(row.rendered, 'text/html; charset=utf-8', row.headers['content-type']),
    'canonical': row.canonical
};

-- When each stored page was last found unchanged, and what its robots directives were then.
-- A 304 replaces only the headers that it has (RFC 9111 §3.2).
create view _confirmations with (defer_binding) as
select content_id as fetch_id, max(fetched_at) as confirmed_at,
    arg_max({'noindex': noindex, 'noarchive': noarchive}, fetched_at)
        filter (status <> 304 or headers['x-robots-tag'] is not null) as directives
from _fetches where outcome = 'unchanged' group by all;

-- A user's fields become columns of this view, so a new column here takes a name away from them.
create view pages with (defer_binding) as
select *
    exclude (
        links, canonical, soft_404, sketch, entries, unsafe_links, assets, link_share, entry_shares, method,
        request_key, concluded, is_error, overrules, left_out_as, format, predates_sitemaps,
        forms, submission, result_rows, drawn_from, original, content_key, filler, confirmed_at, directives)
    replace (if(directives.noindex, true, noindex) as noindex, if(directives.noarchive, true, noarchive) as noarchive),
    original as duplicate_of,
    canonical,
    _is_soft_404(soft_404, needs_rendering, url, depth, coalesce(content_key, digest), filler) as soft_404,
    coalesce(confirmed_at, fetched_at) as checked_at
from _pages left join _originals using (fetch_id) left join _content_keys using (digest)
left join _fillers using (host) left join _confirmations using (fetch_id);

-- A content that several hosts have belongs to the host with the most pages, or else to the host that was reached first.
create view mirrors with (defer_binding) as
with contents as materialized (
    select host, coalesce(duplicate_of, url) as content, min(fetched_at) as reached
    from pages where digest is not null and not soft_404 and not needs_rendering group by all
), sizes as (
    select host, count(*) as pages, min(reached) as reached from contents group by host
), owners as (
    select content, arg_min(host, (-pages, sizes.reached, host)) as mirror_of
    from contents join sizes using (host) group by content
)
select host, mirror_of, pages, count(*) as shared
from contents join owners using (content) join sizes using (host)
where mirror_of <> host
group by all
having shared >= 3 and shared >= 0.8 * pages;

create view links with (defer_binding) as
select source, link.target, link.anchor, link.nofollow
from (select url as source, unnest(links) as link from _pages);
