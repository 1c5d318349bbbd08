-- One row per profile feature: its Pearson correlation with each of the six.
with features as (select * exclude (revisited) from labels)
select 'views' as feature, corr(views, columns(*)) from features
union all select 'sessions', corr(sessions, columns(*)) from features
union all select 'dwell', corr(dwell, columns(*)) from features
union all select 'view_order', corr(view_order, columns(*)) from features
union all select 'session_order', corr(session_order, columns(*)) from features
union all select 'days', corr(days, columns(*)) from features
