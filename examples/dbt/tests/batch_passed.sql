-- Fails with the monitor, and also if the result is missing or stale.
select 'nightly' as result
where not exists (
    select 1 from {{ source('sqlaudit', 'runs') }}
    where name = 'nightly' and passed and saved_at > now() at time zone 'UTC' - interval '1 day'
)
