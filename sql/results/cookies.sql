-- One row for each cookie that had exactly one login before $before, with that login.
with first_links as (
    select anonymous_id, user_id, min(timestamp) as timestamp from links group by all
)

from people('first_links', $before)
