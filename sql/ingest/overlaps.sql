-- One row for each row of `contested` that another file has already supplied.
-- Two files may hold the same row because they overlap, or because they are shards of a day on
-- which someone looked twice. They overlap when nearly all of a file's day, or of a stretch of
-- it, is also elsewhere. Each day is settled alone, so later days never change earlier ones.
with shared_keys as (
    select key from contested group by key having min(file) != max(file)
),

shared as (
    select key, file, timestamp::date as day, min(timestamp) as timestamp, count(*) as n
    from contested
    semi join shared_keys using (key)
    group by key, file, day
),

matched as (
    select *, least(n, sum(n) over (partition by key) - n) as elsewhere from shared
),

stretches as (
    select file, day, sum(elsewhere) as elsewhere, min(timestamp) as first, max(timestamp) as last
    from matched
    group by file, day
),

file_days as (
    select
        stretches.file,
        day,
        count(*) as n,
        case
            -- Without times of day, repeat views look alike, so the bar is higher.
            when max(timestamp) = day then elsewhere >= 0.95 * count(*)
            when elsewhere > 2 / 3 * count(*) then true
            else first < last and elsewhere > 2 / 3 * count_if(timestamp between first and last)
        end as repeats
    from contested
    join stretches on contested.file = stretches.file and timestamp::date = day
    group by stretches.file, day, elsewhere, first, last
),

surplus as (
    select
        key,
        file,
        max(shared.n) over earlier as supplied,
        first(file) over earlier as supplier
    from shared
    join file_days using (file, day)
    window earlier as (
        partition by key order by repeats, file_days.n desc, file desc
        rows between unbounded preceding and 1 preceding
    )
    qualify repeats and supplied > 0
)

select file, row, supplier, timestamp::date as day
from contested
join surplus using (key, file)
qualify row_number() over (partition by key, file order by content, row) <= supplied
