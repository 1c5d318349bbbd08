-- One row per visit and item in it, other than its first. No item is a target more often than the
-- average one, since a bestseller is in many visits without being like anything.
with visited as (
    select basket as request_id, user_id, item_id, min(timestamp) as viewed_at
    from baskets(replayed_events, $view_event, $day, false)
    group by all
),
others as (
    select
        request_id,
        user_id,
        first(viewed_at) over in_visit as timestamp,
        [first(item_id) over in_visit] as context,
        item_id
    from visited
    window in_visit as (partition by request_id order by viewed_at, md5(request_id || item_id))
    qualify item_id <> context[1]
)
select *, $view_event as event
from others
qualify row_number() over (partition by item_id order by md5(request_id || item_id))
    <= (select ceil(count(*) / nullif(count(distinct item_id), 0)) from others)
