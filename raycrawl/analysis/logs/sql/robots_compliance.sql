-- The tables that robots_compliance.py reads. It first creates `_agent_groups`, whose column `rules` names the group of
-- robots.txt that applies to each crawler's name and user agent.

create table _client_groups as select client, subject, rules from _clients join _agent_groups using (name, agent);

create table _url_counts_by_group as
select subject, rules, url, count(*) as requests from _requests join _client_groups using (client) group by all;

-- This counts the gaps under `delay` seconds between a crawler's requests to one site, under the group `named`. Many
-- logs give whole seconds, and a gap that ends at such a time is a breach only if it was too short for certain.
create macro _breaches(named, delay) as table
select subject, count(*) filter (if(moment = floor(moment) or previous = floor(previous),
    floor(moment) - floor(previous) < floor(delay), round(moment - previous, 3) < delay))
from (
    select subject, moment, lag(moment) over (partition by subject, site order by moment) as previous
    from _requests join _client_groups using (client) where rules = named
) group by subject;
