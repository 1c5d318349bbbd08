-- One row for each metric, slice and arm: the sums over users that its variance needs.
with by_user as (
    select
        arm,
        segment,
        coalesce(sum(views), 0) as views,
        coalesce(sum(clicks), 0) as clicks,
        coalesce(sum(purchases), 0) as purchases,
        coalesce(sum(purchases_after_view), 0) as purchases_after_view
    from subjects
    left join activity using (user_id)
    group by user_id, arm, segment
),

-- A log whose page column holds addresses has more page types than anyone could read,
-- and a path that few have opened may be a search or an account.
pages as (
    select page
    from activity
    where page <> 'all'
    group by page
    having sum(views) > 0 and (page not like '%/%/%' or count(distinct user_id) >= 10)
    order by sum(views) desc, page
    limit $most_pages
),

by_user_and_page as (
    select arm, page, sum(views) as views, sum(clicks) as clicks
    from subjects
    join activity using (user_id)
    semi join pages using (page)
    group by user_id, arm, page
),

ratios (metric, slice, arm, x, y) as (
    select 'buyers', 'all', arm, least(purchases, 1), 1 from by_user
    union all select 'views', 'all', arm, views, 1 from by_user
    union all select 'ctr', 'all', arm, clicks, views from by_user
    union all select 'ctr', page, arm, clicks, views from by_user_and_page
    union all select 'cvr', 'all', arm, purchases_after_view, views from by_user
    union all select 'cvr', segment, arm, purchases_after_view, views from by_user
)

select
    metric,
    slice,
    arm,
    count(*) as users,
    sum(x)::double as x,
    sum(y)::double as y,
    sum(x * x)::double as xx,
    sum(x * y)::double as xy,
    sum(y * y)::double as yy
from ratios
group by all
order by all
