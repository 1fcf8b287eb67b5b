-- Each entrant's share of wins in each task, and the biased ranking by best score beside it.
WITH games AS (
  SELECT task, entrant, tscore_win, fscore_win, best_win FROM $pairs AS pairs
  UNION ALL
  SELECT task, opponent, 1 - tscore_win, 1 - fscore_win, 1 - best_win FROM $pairs AS pairs
), shares AS (
  SELECT task, entrant,
    AVG(tscore_win) AS tscore_wins, AVG(fscore_win) AS fscore_wins, AVG(best_win) AS best_wins
  FROM games
  GROUP BY task, entrant
), entrants AS (
  SELECT task, entrant, COUNT(*) AS sets, MAX(tscore) AS best_tscore
  FROM $scores AS scores
  GROUP BY task, entrant
)
SELECT s.task, s.entrant, tscore_wins, fscore_wins,
  RANK() OVER (PARTITION BY s.task ORDER BY tscore_wins DESC) AS place,
  sets, best_tscore, best_wins,
  RANK() OVER (PARTITION BY s.task ORDER BY best_wins DESC) AS best_place
FROM shares AS s
JOIN entrants AS e ON s.task IS NOT DISTINCT FROM e.task AND s.entrant = e.entrant
ORDER BY s.task, place, s.entrant
