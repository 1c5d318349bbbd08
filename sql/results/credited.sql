-- One row for each view, click and purchase that belongs to a list, with that list.
with shown as (
    select
        coalesce(cookies.user_id, lists.user_id) as user_id,
        unnest(from_json(item_ids, '["varchar"]')) as item_id,
        timestamp as shown_at,
        recommendation_id
    from lists
    left join cookies on lists.user_id = cookies.anonymous_id
),

-- Of lists that were served at one instant, the same one must be the latest every time.
latest_shown as (
    select user_id, item_id, shown_at, max(recommendation_id) as recommendation_id
    from shown
    semi join outcomes using (user_id, item_id)
    group by all
),

matched as (
    select
        outcomes.*,
        coalesce(
            list_id,
            if(happened_at <= shown_at + to_days($window_days), recommendation_id, null)
        ) as recommendation_id
    from outcomes
    asof left join latest_shown
        on outcomes.user_id = latest_shown.user_id
        and outcomes.item_id = latest_shown.item_id
        and happened_at >= shown_at
    where event <> 'return'
)

select matched.*, placement, lists.timestamp::date as day
from matched
join lists using (recommendation_id)
