-- One row per item and one of the items most often opened right after it, the likeliest first.
with steps as (
    select user, item, timestamp, lag(item) over () as source, lag(user) over () as source_user,
        lag(timestamp) over () as source_at
    from views
    qualify user is distinct from lead(user, $views_a_user) over ()
),
once_a_user as (
    select source, item, max(timestamp) as timestamp
    from steps
    where source_user = user and source <> item and source_at < timestamp
    group by source, item, user
),
weights as (
    select source, item, sum(time_decay(timestamp, $day, 14)) as weight
    from once_a_user
    group by source, item
)
select
    source,
    item,
    (weight / (sum(weight) over (partition by source) + 2e9))::float as probability
from weights
qualify row_number() over (partition by source order by weight desc, item) <= $links_kept
order by source, weight desc, item
