-- One row: how many ids the files hold, each file's counted once, and how many are in two files.
with by_id as (
    select count(distinct file_index) as files
    from read_parquet($files, hive_partitioning = false, union_by_name = true)
    where item_id is not null
    group by item_id
)

select
    coalesce(sum(files), 0)::bigint as ids,
    coalesce(sum(files) filter (files > 1), 0)::bigint as shared
from by_id
