-- One row per item and one of the items most often viewed by the same users, the likeliest first.
with latest_items as (
    select
        user, item, last_at,
        row_number() over (partition by user order by view_order, item) as place
    from profile
    where view_order <= $coview_items
        -- The most recently active users, as many as keep the number of pairs within bounds.
        and user in (
            select user from profile group by user having count(*) > 1
            qualify sum(least(count(*), $coview_items) ** 2)
                over (order by max(last_at) desc, user) <= $coview_pairs
        )
    qualify place <= $coview_items
),
weighted as (select *, time_decay(last_at, $day, 28) as weight from latest_items),
viewers as (select item as source, sum(weight) as weight from weighted group by item),
pairs as (
    select
        one.item as source,
        other.item,
        sum(least(one.weight, other.weight))::bigint as together
    from weighted as one
    join weighted as other on one.user = other.user and one.item <> other.item
    group by all
),
ordered as (from pairs join viewers using (source) order by source, together desc, item)
-- As if thirty more users had viewed the item and nothing else: one sighting is little evidence.
select source, item, (together / (weight + 30e9))::float as probability
from ordered
qualify source is distinct from lag(source, $coviews_kept) over ()
