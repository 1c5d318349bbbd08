-- One row for each exposed user in the test: their arm, as ABTest.arm computes it.
with hashed as (
    select user_id, first_at::timestamp as exposed_at, md5($salt || ':' || user_id) as digest
    from exposures
)

select user_id, exposed_at, if(digest[9] < '8', 'control', 'treatment') as arm
from hashed
where ('0x' || digest[1:8])::ubigint < $share::double * 4294967296
    and exposed_at < $until
