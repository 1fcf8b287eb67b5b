"""A comparison of feature selections, in words."""

from collections.abc import Iterator

from sqlaudit.errors import listed
from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Level, Lines, Paragraph, Section, Table
from sqlaudit.results.findings import Findings

SHOWN = 20  # entrants of a task, and tasks
CURVES = 8
FEW = 6  # entrants; their shares of wins take so few values that they can agree by luck


def describe(findings: Findings) -> Section:
    summary, standings = findings.summary, findings.records("standings")
    ranking, scores = findings.records("ranking"), findings.records("scores")
    blocks: list[Block] = []
    if summary["tasks"] > 1:
        blocks += [Heading(f"Mean of {summary['tasks']} tasks"), *_ranked(standings, summary)]
        if any(row["tasks"] < summary["tasks"] for row in standings):
            blocks.append(Paragraph("Each mean covers only the tasks that the entrant entered."))
    for task in findings.records("correlations", SHOWN):
        rows = [row for row in ranking if row["task"] == task["task"]]
        if task["task"] is not None:
            blocks.append(Heading(f"Task {task['task']}"))
        blocks += _ranked(rows, task)
        blocks.append(_curves(rows, [row for row in scores if row["task"] == task["task"]]))
    if summary["tasks"] > SHOWN:
        blocks.append(Paragraph("The table ranking has the other tasks.", quiet=True))
    warning = (
        "The place by best score is biased: it picks each entrant's set on the test data, "
        "which favours whoever tries the most sets."
    )
    blocks.append(Paragraph(warning, quiet=True))
    return Section("Feature selections", _answer(standings), Level.NOTE, blocks)


def notes(summary: dict) -> Iterator[str]:
    if unknown := summary["not_in_graph"]:
        yield f"Not in the graph, so counted as irrelevant: {listed(unknown)}."
    if nested := summary["all_nested"]:
        where = "" if nested == [None] else f" in {listed(nested)}"
        yield f"No entrant{where} has a single set, so pairs meet at the median of all sizes."


def _answer(standings: list[dict]) -> str:
    fair, biased = (
        [str(row["entrant"]) for row in standings if row[place] == 1]
        for place in ("place", "best_place")
    )
    share = words.percent(standings[0]["tscore_wins"], 0)
    lead = "leads" if len(fair) == 1 else "tie for the lead"
    answer = f"{words.joined(fair)} {lead} at equal feature count, winning {share} of the pairs."
    if set(biased) != set(fair):
        answer += f" Ranking by best test score would put {words.joined(biased)} first."
    return answer


def _ranked(rows: list[dict], agreement: dict) -> list[Block]:
    columns = {
        "Entrant": lambda row: str(row["entrant"]),
        "Sets": lambda row: words.number(row["sets"]),
        "Place": lambda row: str(row["place"]),
        "Tscore wins": lambda row: words.percent(row["tscore_wins"], 0),
        "Fscore wins": lambda row: words.percent(row["fscore_wins"], 0),
        "Place by best (biased)": lambda row: str(row["best_place"]),
    }
    if rows[0]["fscore_wins"] is None:
        del columns["Fscore wins"]
    cells = [[cell(row) for cell in columns.values()] for row in rows[:SHOWN]]
    blocks: list[Block] = [Table(list(columns), cells)]
    if len(rows) > SHOWN:
        blocks.append(Paragraph(f"The first {SHOWN} of {len(rows):,} entrants.", quiet=True))
    gainers = sorted(
        (row for row in rows if row["best_place"] < row["place"]),
        key=lambda row: row["best_place"] - row["place"],
    )
    if gainers:
        gains = [
            f"{row['entrant']} ({words.counted(row['place'] - row['best_place'], 'place')})"
            for row in gainers
        ]
        blocks.append(Paragraph(f"Ranking by best score lifts {words.joined(gains, 5)}."))
    if agreement["correlation"] is not None and len(rows) > 2:
        p_value = agreement["p_value"]
        chance = "p < 0.001" if p_value < 0.001 else f"p = {words.number(p_value, 2)}"
        chance += f", but among only {len(rows)} entrants" if len(rows) < FEW else ""
        text = (
            f"Wins by Tscore and by Fscore correlate at {agreement['correlation']:.2f} ({chance})."
        )
        blocks.append(Paragraph(text))
    return blocks


def _curves(ranked: list[dict], scores: list[dict]) -> Lines:
    leaders = [row["entrant"] for row in ranked[:CURVES]]
    series = {
        str(name): [(row["n_features"], row["tscore"]) for row in scores if row["entrant"] == name]
        for name in leaders
    }
    return Lines({**series}, "Features", "Tscore", page_only=True)
