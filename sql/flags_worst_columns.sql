-- The columns most often to blame, for a result saved as `flags`.
SELECT
  column_name,
  SUM(CASE WHEN is_cause THEN 1 ELSE 0 END) AS rows_caused,
  COUNT(*) AS flagged_cells
FROM sqlaudit.flags_cells
WHERE flagged
GROUP BY column_name
ORDER BY rows_caused DESC, column_name
