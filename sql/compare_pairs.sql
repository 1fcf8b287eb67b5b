-- Every two entrants of a task, with their scores at one number of features.
WITH entrants AS (
  SELECT task, entrant, COUNT(*) = 1 AS single, MIN(n_features) AS size, MAX(tscore) AS best
  FROM $scores AS scores
  GROUP BY task, entrant
), tasks AS (
  SELECT task, COALESCE(MEDIAN(CASE WHEN sets = 1 THEN n_features END), MEDIAN(n_features)) AS size
  FROM (SELECT *, COUNT(*) OVER (PARTITION BY task, entrant) AS sets FROM $scores AS scores) AS s
  GROUP BY task
), meetings AS (
  -- Two single sets meet as they are, so they have no size in common.
  SELECT a.task, a.entrant, b.entrant AS opponent, a.best, b.best AS opponent_best,
    CASE
      WHEN a.single AND b.single THEN NULL
      WHEN a.single THEN a.size
      WHEN b.single THEN b.size
      ELSE tasks.size
    END AS size
  FROM entrants AS a
  JOIN entrants AS b ON a.task IS NOT DISTINCT FROM b.task AND a.entrant < b.entrant
  JOIN tasks ON a.task IS NOT DISTINCT FROM tasks.task
), segments AS (
  -- The line from each set to the entrant's next. The first and last reach past the ends.
  SELECT *,
    LAG(n_features) OVER by_size IS NULL AS is_first,
    LEAD(n_features) OVER by_size AS next_size,
    COALESCE(LEAD(tscore) OVER by_size - tscore, 0) AS tscore_rise,
    COALESCE(LEAD(fscore) OVER by_size - fscore, 0) AS fscore_rise
  FROM $scores AS scores
  WINDOW by_size AS (PARTITION BY task, entrant ORDER BY n_features)
), needed AS (
  SELECT task, entrant, size FROM meetings UNION SELECT task, opponent, size FROM meetings
), readings AS (
  SELECT n.task, n.entrant, n.size,
    COALESCE(GREATEST(n.size - s.n_features, 0) / (s.next_size - s.n_features), 0) AS along,
    s.tscore + along * s.tscore_rise AS tscore_read,
    s.fscore + along * s.fscore_rise AS fscore_read
  FROM needed AS n
  JOIN segments AS s ON n.task IS NOT DISTINCT FROM s.task AND n.entrant = s.entrant
  WHERE (s.is_first OR s.n_features <= n.size) AND (s.next_size IS NULL OR n.size < s.next_size)
)
SELECT m.task, m.entrant, m.opponent, m.size AS n_features,
  a.tscore_read AS tscore, b.tscore_read AS opponent_tscore, $tscore_win AS tscore_win,
  a.fscore_read AS fscore, b.fscore_read AS opponent_fscore, $fscore_win AS fscore_win,
  $best_win AS best_win
FROM meetings AS m
JOIN readings AS a
  ON m.task IS NOT DISTINCT FROM a.task AND m.entrant = a.entrant
  AND m.size IS NOT DISTINCT FROM a.size
JOIN readings AS b
  ON m.task IS NOT DISTINCT FROM b.task AND m.opponent = b.entrant
  AND m.size IS NOT DISTINCT FROM b.size
ORDER BY m.task, m.entrant, m.opponent
