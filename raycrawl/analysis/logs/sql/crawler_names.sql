-- This script creates `_clients`, which gives each client the name of the crawler that its user agent claims to be.
-- The variable `_known_crawlers` is the list of known crawlers, as one regular expression.

create table _agents as
with matched as materialized (
    select agent, trim(regexp_extract(agent, getvariable('_known_crawlers')), ' /;()') as listed,
        -- This is the user agent if it may name a robot, less its URLs and e-mail addresses, and less the names of the
        -- phones and browsers that would pass for robots.
        if(regexp_matches(agent, '(?i)bot|crawl|spider|scraper|\+http|compatible;'), regexp_replace(agent,
            '(?i)cubot|https?://[^ ;)]*|[^ (]+@[^ )]+|compatible; ?(?:MSIE|IE|Konqueror|Opera|Windows)', '', 'g'), '') as robot_words
    from (select distinct agent from _client_texts)
), declared as (
    select *, regexp_replace(coalesce(
        nullif(regexp_extract(robot_words, 'compatible; ?([A-Za-z][\w.-]*)', 1), ''),
        nullif(regexp_extract(robot_words, '(?i)[a-z\d][\w.-]*(?:bot|crawler|spider|scraper)\b'), ''),
        if(regexp_matches(robot_words, '(?i)\b(?:bot|crawler|spider)\b|\+\)|\+$'), coalesce(
            nullif(nullif(regexp_extract(robot_words, '^[A-Za-z][\w.-]*'), ''), 'Mozilla'), 'other crawlers'), null)
    ), '[-_]v?\d+\.[\d.]*$', '') as own
    from matched
)
-- Some entries of the list match a crawler's home page and not its name. Then the name that it gives itself is better.
select agent, left(case
        when listed = '' then own
        when regexp_matches(listed, '\.\w+/|@|\.(?:com|org|net|io)$') then coalesce(own, listed)
        else regexp_replace(listed, '/.*| *\(.*', '')
    end, 60) as name,
    if(listed = '', 'itself', 'list') as named_by
from declared where name <> '' and name not ilike '%browser';

-- Names that differ only in case are one name. An address loses its brackets, its port and any IPv4-mapped prefix.
create table _clients as
select client, regexp_replace(lower(address), '^\[?(?:::ffff:(\d+\.))?|\](?::\d+)?$', '\1', 'g') as logged,
    if(regexp_full_match(logged, '[\d.]+:\d+'), split_part(logged, ':', 1), logged) as address, agent, name, named_by
from _client_texts left join (
    select agent, min(name) over (partition by lower(name)) as name, named_by from _agents
) using (agent);
alter table _clients drop logged;
drop table _client_texts;
