-- One row for each search in a Google Analytics 4 export.
with searches as (
    select
        user_id,
        user_pseudo_id,
        event_name,
        try_cast(event_timestamp as bigint) as timestamp,
        ga4_parameter(event_params, 'search_term') as query
    from ga4
    where event_name in ('view_search_results', 'search')
)

select * exclude (event_name)
from searches
window same_words as (partition by user_pseudo_id, query order by timestamp, event_name)
-- A site may send `search` for the same search that GA4 itself reports a moment later.
qualify not coalesce(
    lag(event_name) over same_words != event_name
    and timestamp - lag(timestamp) over same_words < 10e6,
    false
)
order by all
