-- The views that an export reads. They leave out the pages that ask not to be indexed or archived.

-- Where `noarchive` is null, nothing read it when the page was fetched. The Python function `_asks_not_to_be_kept` then
-- reads the stored response. `_has_old_rows` is false if the folder can have no such rows, which spares reading bodies.
create table _withheld as
with asking as materialized (
    select fetch_id, url, final and outcome = 'ok' and fetch_id not in (from _superseded) as is_current from _fetches
    where kind = 'page' and (noindex or noarchive)
    union all
    select content_id, url, content_id not in (from _superseded) from _fetches
    where outcome = 'unchanged' and (noindex or noarchive)
    union all
    select fetch_id, url, fetch_id not in (from _superseded) from _fetches
    where getvariable('_has_old_rows') and kind = 'page' and outcome = 'ok' and noarchive is null
        and case when noarchive is null then _asks_not_to_be_kept(url, headers, coalesce(body, '')) end
)
-- If the current version of a page asks to be withheld, its earlier versions are withheld too.
select fetch_id, url from _fetches
where not getvariable('_keeps_all') and kind = 'page' and (
    fetch_id in (select fetch_id from asking) or content_id in (select fetch_id from asking)
    or url in (select url from asking where is_current));

alter view pages rename to _every_page;
alter view versions rename to _every_version;
alter view fetches rename to _every_fetch;
alter view links rename to _every_link;

create view pages as
select * replace (json_ld::json as json_ld, fields::json as fields, items::json as items)
from _every_page anti join _withheld using (fetch_id);

create view fetches as from _every_fetch anti join _withheld using (fetch_id);

create view versions with (defer_binding) as
select * replace (json_ld::json as json_ld, fields::json as fields, items::json as items) from _every_version;

create view links as
from _every_link where source not in (select url from _pages semi join _withheld using (fetch_id));
