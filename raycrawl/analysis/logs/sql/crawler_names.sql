-- This script creates `_clients`, which gives each client the name and the kind of the program that its user agent
-- claims to be. A browser has neither. The variable `_known_robots` and the macro `_kind_of` are of program_kinds.py.

-- Many apps show pages in a browser of their own, and add their names to its user agent. Those names are also in the
-- list of robots, since the same apps fetch previews of links.
create macro _is_in_app(agent) as starts_with(agent, 'Mozilla/') and regexp_matches(agent,
    '; wv\)|FB_IAB|FBAN|FBAV|MetaIAB|Instagram|Barcelona|MicroMessenger| Line/|\[Pinterest|GSA/|Snapchat|musical_ly'
    || '|BytedanceWebview|LinkedInApp|Twitter for|\(inapp|KAKAOTALK|DaumApps|Viber|WhatsApp|Telegram-|Valve Steam'
    || '|Electron/\S+ Safari/\S+$|Slack_SSB|baiduboxapp|Sogou(?:M|Search)|Mobile/\w+ (?:Hatena|Tumblr|Feedly|Instapaper)')
    and not regexp_matches(agent, '(?i)compatible;|https?://|spider|crawl|[a-z]{3}bot/\d');

-- Most browsers begin with Mozilla. The others are text browsers, old phones and a few more.
create macro _has_browser_form(agent) as regexp_matches(agent,
    '(?i)^\W*(?:user-agent\W+)?(?:mozilla|opera|lynx|w3m|e?links|midori|dillo|netsurf|ucweb|(?:mobile)?safari|firefox'
    || '|chrome|nokia|blackberry|samsung)|MIDP|MAUI|browser');

create table _agents as
with telling as materialized (
    -- A phone's model may be any word, such as CUBOT or Butterfly, so it is left out. A version there is a robot's.
    select agent, case
        when _is_in_app(agent) then ''
        when contains(agent, 'Android') and not regexp_matches(agent, '[a-z]/\d\.\d\)')
            then regexp_replace(agent, '(\(Linux;[^()]*Android[ \d.]*;)[^():+]*\)', '\1)')
        else agent
    end as words
    from (select distinct agent from _client_texts)
), matched as materialized (
    select agent, regexp_extract(words, getvariable('_known_robots')) as entry, trim(entry, ' /;()') as listed,
        -- This is the user agent if it may name a robot, less its URLs and e-mail addresses, and less the names of the
        -- phones and browsers that would pass for robots.
        if(regexp_matches(words, '(?i)bot|crawl|spider|scraper|\+http|compatible;'), regexp_replace(words,
            '(?i)cubot|https?://[^ ;)]*|[^ (]+@[^ )]+|compatible; ?(?:MSIE|IE|Konqueror|Opera|Windows)', '', 'g'),
            '') as robot_words,
        if(_has_browser_form(agent), null,
            nullif(regexp_extract(agent, '^[A-Za-z][\w.-]*(?: [A-Z][a-z]+){0,2}'), '')) as product
    from telling where words <> ''
), declared as (
    select *, regexp_replace(coalesce(
        nullif(regexp_extract(robot_words, 'compatible; ?([A-Za-z][\w.-]*)', 1), ''),
        nullif(regexp_extract(robot_words, '(?i)[a-z\d][\w.-]*(?:bot|crawler|spider|scraper)\b'), ''),
        if(regexp_matches(robot_words, '(?i)\b(?:bot|crawler|spider)\b|\+\)|\+$'), coalesce(
            nullif(nullif(regexp_extract(robot_words, '^[A-Za-z][\w.-]*'), ''), 'Mozilla'), 'other crawlers'), null)
    ), '[-_]v?\d+\.[\d.]*$', '') as own
    from matched
)
-- Some entries of the list match a robot's home page and not its name. Then the name that it gives itself is better.
select agent, left(case
        when listed = '' then coalesce(own, regexp_replace(product, '[-_]v?\d+\.[\d.]*$', ''))
        when regexp_matches(listed, '\.\w+/|@|\.(?:com|org|net|io)$') then coalesce(own, listed)
        else regexp_replace(listed, '/.*| *\(.*', '')
    end, 60) as name,
    if(listed = '', 'itself', 'list') as named_by, entry,
    -- A home page alone does not make a crawler, since many programs give theirs.
    regexp_matches(robot_words, '(?i)bot\b|crawler|spider|scraper|compatible;') as says_robot
from declared where name <> '' and name not ilike '%browser';

-- Names that differ only in case are one name. A program of which nothing is known is a crawler if it says that it is a
-- robot, or if it reads robots.txt.
create table _clients as
with kinds as materialized (
    select *, _kind_of(name, entry) as known_kind from (select distinct name, entry from _agents)
), readers as (
    select distinct agent from _client_texts
    semi join (from _requests semi join (from _url_texts where path = '/robots.txt') using (url)) using (client)
), named as (
    select agent, min(name) over same_name as name, named_by, coalesce(known_kind,
        if(bool_or(says_robot or agent in (from readers)) over same_name, 'crawler', 'other')) as kind
    from _agents join kinds using (name, entry) window same_name as (partition by lower(name))
)
select client, address, agent, name, named_by, kind from _client_texts left join named using (agent);
drop table _client_texts;
