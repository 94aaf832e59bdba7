-- The views of this crawl, for DuckDB 1.3 or newer. They need nothing from raycrawl, which rewrites this file.
--
-- In this folder:   duckdb -init views.sql
-- From elsewhere:   set variable crawl = 'FOLDER';  and then run this file. FOLDER may begin with s3://.
--
-- The views show the crawl as it was when you ran this file. Run it again to see later rows.
-- A name that begins with _ is not public.

create or replace macro _escaped(path) as regexp_replace(path, '[*?\[]', '[\0]', 'g');
create or replace macro _in_crawl(pattern) as
    coalesce(rtrim(_escaped(nullif(getvariable('crawl'), '')), '/') || '/', '') || pattern;

-- Each run writes a new token into this file. So the token tells this folder from others, and this run from later ones.
create or replace macro _require_own_file(path) as (
    select if(bool_or(contains(content, $token)), true, error(
        'DuckDB is not looking in the folder of this views.sql, or the crawl has been run again since. ' ||
        'Run views.sql from inside its folder, or first say: set variable crawl = ''FOLDER'';'))
    from read_text(path));

-- The brackets make the name a pattern. With file_search_path, only a pattern is looked for where the tables are.
set variable _is_own_folder = _require_own_file(_in_crawl('views.sq[l]'));

-- Each file of the tables, with its name within the folder.
create or replace macro _listing() as table
select file, array_to_string(parse_path(file)[-2:], '/') as name
from glob([_in_crawl(directory || '/*.parquet') for directory in $directories]);

-- A merge writes its intent and its target, and then deletes its sources. They stop counting when the target appears.
-- The statements run in the order that store/tables/merge_intents.py of raycrawl explains.
set variable _listed = (select list(listed) from _listing() listed);
set variable _listed_names = [listed.name for listed in getvariable('_listed')];
set variable _replaced = (
    select coalesce(flatten(list(content ->> '$$.sources[*]')), []) from read_text(_in_crawl('merges/*.json'))
    where list_contains(getvariable('_listed_names'), content ->> '$$.target'));

-- An enum holds the paths, since a view cannot take them from a table, and a variable would end with the connection.
create or replace type _path as enum (
    select _escaped(file) from (select unnest(getvariable('_listed'), recursive := true))
    where name not in (select unnest(getvariable('_replaced')))
    union all
    select _escaped(file) from glob(_in_crawl('views.sq[l]'))
    union all
    select error('the crawl merged some files while they were being listed; run views.sql again') from _listing()
    where contains(name, $merged) and name not in (select unnest(getvariable('_listed_names'))));

create or replace macro _paths_in(directory) as
    [path for path in enum_range(null::_path) if regexp_matches(path, '(^|[/\\])' || directory || '[/\\][^/\\]+\.parquet$$')];

-- Every query asks this, since a relative path means another file once the working folder has changed.
create or replace macro _is_unchanged() as
    _require_own_file([path for path in enum_range(null::_path) if ends_with(path, 'views.sql')]);
