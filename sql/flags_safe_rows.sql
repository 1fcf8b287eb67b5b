-- The rows that look enough like the reference to predict on, for a result saved as `flags`.
-- This holds back the flagged rows and the most novel 5%: lower the quantile to be more careful.
SELECT *
FROM sqlaudit.flags_rows
WHERE NOT flagged AND novelty <= (
  SELECT PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY novelty) FROM sqlaudit.flags_rows
)
