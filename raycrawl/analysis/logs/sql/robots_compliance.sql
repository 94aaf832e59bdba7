-- The tables that robots_compliance.py reads. It first creates `_agent_groups`, whose column `rules` names the group of
-- robots.txt that applies to each crawler's name and user agent.

create table _client_groups as select client, subject, rules from _clients join _agent_groups using (name, agent);

create table _url_counts_by_group as
select subject, rules, url, count(*) as requests from _requests join _client_groups using (client) group by all;

-- This counts the gaps under `least_gap` seconds between a crawler's requests to one site, under the group `named`.
create macro _breaches(named, least_gap) as table
select subject, count(*) filter (gap < least_gap) from (
    select subject, round(moment - lag(moment) over (partition by subject, site order by moment), 3) as gap
    from _requests join _client_groups using (client) where rules = named
) group by subject;
