-- One row: the size of the searches.
select
    count(*) as rows,
    count(distinct user_id) as users,
    min(timestamp)::varchar as first,
    max(timestamp)::varchar as last
from our_files($searches)
