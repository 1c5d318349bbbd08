-- One row per view of a changed user within the year, with numbers for its ids. Session 0 is none.
select
    "partition",
    user,
    item,
    timestamp,
    coalesce(text_key(session_id), 0) as session,
    (1000 * dwell_seconds)::bigint as stated_dwell_ms
from events
join changed_users using (user_id)
join (select item, item_id from items) using (item_id)
where event = $view_event and timestamp >= $observed_from and not crawler
