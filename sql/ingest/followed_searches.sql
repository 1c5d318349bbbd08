-- One row: the share of searches after which that user viewed an item within five minutes.
-- A date alone shows no order, so a view must come strictly later.
with recent as (
    from our_files($searches) order by timestamp desc, user_id limit 100000
),

views as (
    select user_id, timestamp from our_files($events) semi join recent using (user_id)
)

select coalesce(avg(
    coalesce(views.timestamp <= recent.timestamp + interval 5 minutes, false)::int
), 0) as share
from recent
asof left join views on recent.user_id = views.user_id and recent.timestamp < views.timestamp
