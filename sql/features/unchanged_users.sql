-- One row per user whose views are the same as at an earlier cut, with their number at both cuts.
with changed as (
    select user_id from all_events where timestamp >= $earlier_day
    union all
    select user_id from all_events where timestamp >= $earlier_from and timestamp < $observed_from
    union all
    -- A new link moves a cookie's rows to a login, or away from the login that had them.
    select unnest([anonymous_id, user_id]) from links
    where anonymous_id in (select anonymous_id from links where timestamp >= $earlier_day)
)
select users.user, earlier_users.user as earlier_user, users."partition",
    earlier_users."partition" as earlier_partition
from users
join earlier_users using (user_id)
anti join changed using (user_id)
order by users.user
