-- One row for each person in the test, day and page type on which they did something.
with events as (
    select
        user_id, item_id, timestamp, event, session_id,
        -- What follows the ? of an address may be somebody's search.
        nullif(regexp_replace(page, '(?s)[?#].*', ''), '') as page
    from events_of_people($events)
    join subjects using (user_id)
    where timestamp >= $start - interval 1 day and timestamp >= counts_from and timestamp < $until
),

in_context as (
    select
        *,
        last_value(if(event = 'view', timestamp, null) ignore nulls) over so_far as last_view_at,
        last_value(if(event = 'view', page, null) ignore nulls) over so_far as last_page,
        lead(if(event = 'view', timestamp, null) ignore nulls) over in_session as next_view_at
    from events
    window
        so_far as (partition by user_id order by timestamp, event <> 'view', item_id, page),
        in_session as (partition by user_id, session_id order by timestamp, item_id, page, event)
)

select
    user_id,
    timestamp::date as day,
    if(event = 'click', coalesce(page, last_page), page) as page,
    count(*) filter (event = 'view') as views,
    count(*) filter (
        case
            when $has_clicks then event = 'click'
            when session_id is not null then event = 'view' and next_view_at is not null
            else event = 'view' and next_view_at <= timestamp + interval 30 minutes
        end
    ) as clicks,
    count(*) filter (event = 'conversion') as purchases,
    count(*) filter (event = 'conversion' and last_view_at::date = timestamp::date)
        as purchases_after_view
from in_context
group by all
