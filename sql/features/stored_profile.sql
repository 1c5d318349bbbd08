-- The profile as a version keeps it. `days` is left to the moment of each request.
select * exclude (days) from profile order by user, view_order, item
