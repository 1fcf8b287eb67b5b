-- Only warns, because a good batch has a few flagged rows too.
{{ config(severity='warn', store_failures=true) }}
select * from {{ source('sqlaudit', 'nightly_cells') }}
where flagged and is_cause
