-- One row per profile row whose item was listed in the window from $day: was it revisited then?
with touched as (
    select user, item from views where timestamp >= $day and timestamp < $until
    union
    select user, item from action_events
    where event = 'conversion' and timestamp >= $day and timestamp < $until
)
select views, sessions, dwell // 1000 as dwell, view_order, session_order, days,
    (touched.user is not null)::int as revisited
from profile
join (select item, in_catalogue, listed_from, listed_until from items) using (item)
left join touched using (user, item)
where view_order <= 1000  -- No user may dominate the counts.
    and (in_catalogue or not $has_catalogue)
    and (listed_from is null or listed_from < $until)
    and (listed_until is null or listed_until > $day)
