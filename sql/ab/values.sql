-- One row for each metric, slice, arm and pair of numerator x and denominator y: how many have it.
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

revenue_by_user as (
    select arm, greatest(fsum(revenue), 0) as revenue
    from subjects
    left join sales using (user_id)
    group by user_id, arm
),

-- A log whose page column holds addresses has more page types than anyone could read,
-- and a path that few have opened may be a search or an account.
pages as (
    select page
    from activity
    where page not in ('all', 'new', 'existing')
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
    union all select 'buyers', segment, arm, least(purchases, 1), 1 from by_user
    union all select 'revenue', 'all', arm, revenue, 1 from revenue_by_user
    union all select 'views', 'all', arm, views, 1 from by_user
    union all select 'ctr', 'all', arm, clicks, views from by_user
    union all select 'ctr', segment, arm, clicks, views from by_user
    union all select 'ctr', page, arm, clicks, views from by_user_and_page
    union all select 'cvr', 'all', arm, purchases_after_view, views from by_user
    union all select 'cvr', segment, arm, purchases_after_view, views from by_user
)

select metric, slice, arm, x::double as x, y::double as y, count(*) as users
from ratios
group by all
order by all
