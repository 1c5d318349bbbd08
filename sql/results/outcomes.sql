-- One row for each view, click, purchase and return since $start, whether posted or exported.
with reported as (
    select *, true as is_exported from events_of_people($events)
    union all by name
    select posted.* replace (coalesce(cookies.user_id, posted.user_id) as user_id), false as is_exported
    from posted
    left join cookies on posted.user_id = cookies.anonymous_id
),

numbered as materialized (
    select
        row_number() over () as event_number,
        user_id,
        item_id,
        event,
        -- A date without a time stands for the whole day, so it may follow any list of that day.
        timestamp = timestamp::date as is_date,
        if(is_date, timestamp + interval 1 day - interval 1 microsecond, timestamp) as happened_at,
        order_id,
        coalesce(quantity, 1) as quantity,
        price,
        -- Any other text, such as `undefined`, names no list.
        if(regexp_full_match(recommendation_id, $id_pattern), recommendation_id, null) as list_id,
        is_exported
    from reported
    where timestamp >= $start and event in ('view', 'click', 'conversion', 'return')
),

exported as (from numbered where is_exported),

posts as (from numbered where not is_exported),

-- A post and a row are one event if they name the same order, or else nearly the same time.
copies as (
    select posts.event_number as post, exported.event_number as export, posts.list_id, posts.price
    from posts
    join exported using (order_id, event)
    where posts.item_id is not distinct from exported.item_id
        or posts.item_id is null
        or exported.item_id is null
    union all
    select posts.event_number, exported.event_number, posts.list_id, posts.price
    from posts
    join exported using (user_id, event, item_id)
    where (posts.order_id is null or exported.order_id is null)
        and posts.happened_at between exported.happened_at
            - if(exported.is_date, interval 1 day, interval 1 minute)
        and exported.happened_at + interval 1 minute
),

only_in_posts as (
    select export, min(list_id) as list_id, min(price) as price from copies group by export
)

select
    exported.* replace (
        coalesce(exported.list_id, only_in_posts.list_id) as list_id,
        coalesce(exported.price, only_in_posts.price) as price
    )
from exported
left join only_in_posts on event_number = export
union all
from posts anti join copies on event_number = post
