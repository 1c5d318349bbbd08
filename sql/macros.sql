-- Shared by all queries.

-- A folder above the workspace may have a name such as `day=1`, which means nothing here.
create macro our_files(paths) as table from read_parquet(paths, hive_partitioning = false);

-- A number that stands for a text; `store.text_key` gives the same. hash() may change by release.
create macro text_key(text) as ('0x' || md5(text)[:15])::bigint;

-- A weight that halves with age, in billionths: integers sum to the same in any order.
create macro time_decay(timestamp, cut, half_life_days) as
    (1e9 * exp((epoch_us(timestamp) - epoch_us(cut::timestamp)) * (ln(2) / 864e8 / half_life_days)))
        ::bigint;

-- One row per cookie: its first login, since when, and until when it had no other.
create macro link_periods(links) as table
select
    anonymous_id,
    arg_min(user_id, (timestamp, user_id)) as user_id,
    min(timestamp) as since,
    min(timestamp, 2)[2] as until
from query_table(links)
group by anonymous_id;

-- One row per cookie that had exactly one login just before that time.
create macro people(links, before) as table
select anonymous_id, user_id
from link_periods(links)
where since < before and (until is null or until >= before);

-- The events of one kind, each with the id of its basket. A basket is an order or a visit, and a
-- visit without a session ends after 30 idle minutes.
create macro baskets(source, kind, since, by_order) as table
with chosen as (
    select user_id, item_id, timestamp, coalesce(if(by_order, order_id, null), session_id) as named
    from query_table(source)
    where event = kind and timestamp >= since
),
marked as (
    select
        *,
        lag(timestamp) over (partition by user_id, named order by timestamp) as previous_at
    from chosen
)
select
    user_id,
    item_id,
    timestamp,
    user_id || '/' || coalesce(
        named,
        (max(if(timestamp <= previous_at + interval 30 minutes, null, timestamp))
            over (partition by user_id, named order by timestamp))::text
    ) as basket
from marked;
