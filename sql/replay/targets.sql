-- The rows of `objective_targets` for a sample of the requests, in which no user has many.
with asked as (
    select request_id, user_id, timestamp
    from objective_targets
    group by request_id, user_id, timestamp
    qualify row_number() over (partition by user_id order by md5(request_id)) <= $requests_a_user
    order by md5(request_id)
    limit $most_requests
),
viewed as (from replayed_events where event = $view_event),
histories as (
    select request_id, count(viewed.timestamp) as views_before
    from asked
    left join viewed on asked.user_id = viewed.user_id and viewed.timestamp < asked.timestamp
    group by request_id
),
first_views as (select user_id, item_id, min(timestamp) as first_at from viewed group by all)
select objective_targets.*, views_before, coalesce(first_at < timestamp, false) as seen
from objective_targets
join histories using (request_id)
left join first_views using (user_id, item_id)
order by request_id, item_id
