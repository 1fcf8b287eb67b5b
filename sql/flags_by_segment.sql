-- The share of flagged rows in each segment, for a result saved as `flags`.
-- Put your own column in place of workclass. If you gave a key, join your table on it first.
SELECT
  workclass AS segment,
  COUNT(*) AS all_rows,
  AVG(CASE WHEN flagged THEN 1.0 ELSE 0.0 END) AS flagged_share
FROM sqlaudit.flags_rows
GROUP BY workclass
ORDER BY flagged_share DESC, segment
