-- One row for each person in the test: their arm, whether they are new, and when they count from.
with past_buyers as (
    select distinct user_id
    from events_of_people($events)
    where event = 'conversion'
        and timestamp < if($dates_only, $start::date, date_trunc('second', $start))
),

-- A site logs a page view just before it asks for that page's list.
page_on_screen as (
    select user_id, max(timestamp) as viewed_at
    from events_of_people($events)
    join arms using (user_id)
    where event = 'view'
        and timestamp >= $start - interval 10 seconds
        and timestamp between exposed_at - interval 10 seconds and exposed_at
    group by user_id
)

select
    arms.user_id,
    arm,
    if(past_buyers.user_id is null, 'new', 'existing') as segment,
    exposed_at::date as first_day,
    case
        when $dates_only then exposed_at::date
        else least(viewed_at, date_trunc('second', exposed_at))
    end as counts_from
from arms
left join past_buyers using (user_id)
left join page_on_screen using (user_id)
where exposed_at < $until
