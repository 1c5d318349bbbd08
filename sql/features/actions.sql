-- One row per user, item and kind of event that is no view, over all time.
select
    user,
    item,
    kind,
    count(*)::int as count,
    sum(quantity::decimal(18, 3))::float as quantity,
    min(timestamp) as first_at,
    max(timestamp) as last_at
from action_events
group by user, item, kind
order by user, item, kind
