-- One row for each row of `contested` whose event_id came earlier.
with repeated_keys as (
    select key from contested group by key having count(*) > 1
)

select file, row, first(file) over same_id as supplier, timestamp::date as day
from contested
semi join repeated_keys using (key)
window same_id as (partition by key order by timestamp, content, file desc, row)
qualify row_number() over same_id > 1
