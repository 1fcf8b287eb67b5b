-- The rows that look enough like the reference to predict on, for a result saved as `flags`.
-- Of rows that are like the reference, this holds back 5%: raise the bound to be more careful.
SELECT *
FROM sqlaudit.flags_rows
WHERE NOT flagged AND p_value > 0.05
