-- One row for each exposed person: their first exposure, under any of their ids, and its arm.
with inherited as (
    select user_id, arg_min(arm, timestamp) as arm from logins where arm is not null group by user_id
),

-- The hash is that of ABTest.arm.
exposed_ids as (
    select
        user_id,
        first_at::timestamp as exposed_at,
        md5($salt || ':' || user_id) as digest,
        case
            when inherited.arm is not null then inherited.arm
            when ('0x' || digest[1:8])::ubigint >= $share::double * 4294967296 then null
            when digest[9] < '8' then 'control'
            else 'treatment'
        end as served_arm
    from exposures
    left join inherited using (user_id)
)

select
    coalesce(cookies.user_id, ids.user_id) as user_id,
    min(exposed_at) as exposed_at,
    arg_min(served_arm, (exposed_at, ids.user_id)) as arm
from exposed_ids as ids
left join cookies on ids.user_id = cookies.anonymous_id
where served_arm is not null
group by all
