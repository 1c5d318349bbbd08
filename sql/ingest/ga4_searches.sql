-- One row for each search in a Google Analytics 4 export.
select
    user_pseudo_id as user_id,
    event_timestamp as timestamp,
    ga4_parameter(event_params, 'search_term') as query
from file
where event_name in ('view_search_results', 'search')
