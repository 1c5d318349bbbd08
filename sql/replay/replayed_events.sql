-- Every event of a sample of the users who were active from $day on, with its label weight.
-- `sampled` marks an even sample. Returning users are added to it, for the objectives about them.
with active as (
    select distinct user_id from events where timestamp >= $day
),
ranked as (
    select
        user_id,
        min(timestamp) < $day as is_returning,
        row_number() over (order by md5(user_id)) <= $most_users as sampled,
        row_number() over (partition by is_returning order by md5(user_id)) as place
    from events
    semi join active using (user_id)
    group by user_id
    having count(*) <= $crawler_events
)
select
    user_id, item_id, timestamp, event, session_id, dwell_seconds, order_id, quantity,
    sampled, is_returning,
    $label_weights[list_position($kinds::text[], event)] as weight
from events
join (from ranked where sampled or is_returning and place <= $most_users) using (user_id)
