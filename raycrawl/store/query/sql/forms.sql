-- The forms that were found, and what was done with each: docs/forms.md.

-- Each distinct form, as it was first found. A form that is on result pages alone only refines another form's query.
create view _forms with (defer_binding) as
select form.id, arg_min(
        {'page': url, 'depth': depth, 'form': form.form, 'refusal': form.refusal, 'fetch_id': fetch_id},
        (kind <> 'login', submission is not null, depth, fetched_at)) as first,
    bool_and(submission is not null) as is_on_results_only,
    -- A form with no action has a new one on each page that repeats it.
    if(bool_and(form.submits_to_page), any_value(form.family), form.id) as shown_as
from (
    select url, kind, depth, fetched_at, fetch_id, submission, unnest(forms) as form
    from _fetches where final or kind = 'login'
)
group by form.id;

-- Each result page that a search has asked for, or has taken over from a link. The shard's decision or the task's row
-- may have been lost in a crash, so either is enough.
create view _submissions with (defer_binding) as
select url, arg_min(submission, began) as submission, arg_min(submission, began) ->> '$[0]' as id, min(began) as began,
    bool_or(is_requested) as is_requested
from (
    select url, submission, decided_at as began, false as is_requested from _form_submitted
    union all
    select url, submission, fetched_at, true from _fetches where submission is not null
)
group by url;

create view forms with (defer_binding) as
with requests as (
    select id, count(*) as requests from _submissions
    where is_requested and (submission ->> '$[1]') <> 'link' group by id
), logins as (
    select split_part(url, '#', 1) as action, count(*) as posts from _fetches
    where kind = 'login' and method = 'POST' group by all
), verdicts as (
    select form_id as id, arg_max(reason, (run, decided_at)) as verdict, max(decided_at) as left_at
    from _form_verdict group by id
), each_form as (
    select shown_as, first, coalesce(requests, posts, 0) as requests, case
            when left_at >= coalesce(last_began, left_at) then verdict
            when last_began is not null then 'unfinished'
            when first.refusal is not null then first.refusal
            when is_on_results_only then 'on_result_page'
            else 'unfinished'
        end as reason
    from _forms left join requests using (id) left join verdicts using (id)
    left join logins on first.refusal = 'login' and logins.action = (first.form ->> 'action')
    left join (select id, max(decided_at) as last_began from (
        select submission ->> '$[0]' as id, decided_at from _form_submitted where (submission ->> '$[1]') <> 'link'
    ) group by id) using (id)
), chosen as (
    select unnest(arg_max({'first': first, 'reason': reason}, (requests, reason <> 'unfinished', -first.depth))),
        sum(requests)::bigint as requests
    from each_form group by shown_as
)
select first.page as url, first.form ->> 'action' as action, first.form ->> 'method' as method,
    list_transform(
        from_json(first.form -> 'controls', '[{"name": "varchar", "kind": "varchar", "options": ["varchar"]}]'),
        lambda control: control.name) as fields,
    requests > 0 as used, reason, requests
from chosen;
