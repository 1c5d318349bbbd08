-- One row for each item of each event in a Google Analytics 4 export, or for an event with none.
-- Going through JSON gives Parquet and JSON exports, of any year's schema, the same few fields.
with wanted as (
    select
        *,
        coalesce(getvariable('event_names')[folded(event_name)], 'ignore') != 'ignore'
            -- These two name no item in GA4; a `click` there is on a link to another site.
            and event_name not in ('page_view', 'click') as has_items
    from file
)

select
    user_pseudo_id as user_id,
    unnest(if(len(listed) > 0, listed, [null])).item_id as item_id,
    event_timestamp as timestamp,
    if(event_name in ('page_view', 'click'), 'GA4 ' || event_name, event_name) as event,
    if(has_items, ga4_parameter(event_params, 'ga_session_id'), null) as session_id
from (
    select *, if(has_items, from_json(items::json, '[{"item_id": "varchar"}]'), null) as listed
    from wanted
)
