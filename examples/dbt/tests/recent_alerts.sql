-- Only warns, so that a fault of the last week stays in sight after a night that passes.
{{ config(severity='warn', store_failures=true) }}
select * from {{ source('sqlaudit', 'nightly_alerts') }}
where period >= current_date - 7
