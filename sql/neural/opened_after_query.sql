-- One row per user, query and the item that they opened within half an hour of it.
with instants as (
    select user_id, timestamp, min(item_id) as item_id
    from events
    where event = $view_event and timestamp >= $since
    group by all
)
select number as query, item_id, max(searched.timestamp) as timestamp
from (
    from (select user_id, timestamp, query from searches)
    join queries using (query)
    where timestamp >= $since and timestamp < $until
) as searched
asof join instants
    on searched.user_id = instants.user_id and searched.timestamp < instants.timestamp
where instants.timestamp <= searched.timestamp + interval 30 minutes
group by searched.user_id, number, item_id
