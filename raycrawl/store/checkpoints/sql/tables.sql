-- The tables of a checkpoint, made from some files of the journal. Their rows do not depend on any other file.
--
-- Each table stands in for the view of the same name without `_new`, so the views that rest on those give the same
-- answers for one partition as they do for the whole crawl. A row belongs to the partition of the host `owner`.
-- Each statement ends with a semicolon at the end of a line, since they are run one by one.

create table _new_fetches as
select host as owner, host, fetch_id, run, round, url, domain, kind, method, depth, via, hops, cash, final, concluded, fetched_at,
    duration_ms, retry_after, wire_bytes, outcome, error, status, is_error, overrules, left_out_as, needs_rendering,
    rendered, soft_404, title, sketch, predates_sitemaps,
    -- The views need these two columns to exist. What they held is in the other tables.
    null::struct(target varchar)[] as links, null::int[] as entries
from _fetches;

create table _new_decisions as select coalesce(host, _host(url)) as owner, * from _decisions where url is not null;

-- An origin's robots.txt may name a sitemap elsewhere, and its own partition has to know that it was read.
create table _new_searched_origins as select distinct _host(origin) as owner, origin from _searched_origins;

create table _new_listed_sitemaps as select distinct _host(url) as owner, * from _listed_sitemaps;

-- Most pages of a site have the same assets, and only the nearest page counts.
create table _new_background_links as
select _host(url) as owner, kind, url, hops, unnest(min({'depth': depth, 'via': via})) from _background_links
group by kind, url, hops;

create table _new_votes as select domain as owner, * from _votes where getvariable('_counts_votes');

create table _new_seed_redirects as
select distinct _host(links[1].target) as owner, links[1].target as url, _fetches.url as via, hops = 0 as is_from_seed
from _fetches where final and depth = 0 and outcome = 'redirect' and len(links) > 0;

-- Each sighting, in the form of a sum of one. The columns from `linked_at` on describe the first link that may be
-- followed. Its `family` stands for one version of its source page together with its target's origin.
create table _unsummed as
select _fingerprint(url) as target, url, via, depth, hops, nofollow, is_foreign, is_unsafe, is_listed, bare, round,
    seeded_at, (is_link and not nofollow)::int as inlinks,
    if(is_link, share * cash, 0)::double as link_cash, if(is_link, share, 0)::double as link_share,
    if(is_link, 0, share * cash)::double as other_cash,
    if(inlinks = 1, seen_at, null) as linked_at,
    if(inlinks = 1, hash(_fingerprint(via || ' ' || _head(url)), seen_at), null) as family,
    if(inlinks = 1, round(1 / share), null)::int as fan_out, null::int as origin_links,
    null::int as partition
from _sightings;

create table _new_sightings as
select _host(_head(url)) as owner, sightings.* exclude (partition) replace (families.links as origin_links)
from _summed_sightings sightings
left join (select family, count(*)::int as links from _unsummed group by family) families using (family);

drop table _unsummed;
