-- One row per pair of values on the two chosen axes.
select
    case $frequency when 'views' then views when 'sessions' then sessions end as frequency,
    case $recency
        when 'view_order' then view_order
        when 'session_order' then session_order
        when 'days' then days
    end as recency,
    count(*) as samples,
    sum(revisited)::bigint as revisits
from labels
group by all
