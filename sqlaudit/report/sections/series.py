"""A result whose groups are periods: its trend, and how a change stands among earlier ones."""

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Paragraph, Series
from sqlaudit.report.sections.verdicts import TRENDS, Said, Wording, moved


def say_trend(wording: Wording, outcome: str) -> Said:
    trend = wording.summary["series"]["trend"]
    text = _slope(wording)
    if outcome == "false":
        return Said(
            f"the claim is {wording.summary['claim']}, but {text}.", f"In this data, {text}."
        )
    if outcome == "noise":
        better = f"{wording.aggregate} has no clear trend over these {trend['periods']} periods."
        return Said(f"{text}, but a slope of that size could well be chance.", better)
    but = []
    if trend["step"]:
        but.append(f"that rests on one step, at {trend['step']}")
    if trend["turned"] > 1:
        but.append(f"it went the other way in each of the last {trend['turned']} periods")
    reservation = f"But {', and '.join(but)}." if but else ""
    return Said(f"{text}.", f"In this data, {text}.", reservation=reservation)


def _slope(wording: Wording) -> str:
    trend = wording.summary["series"]["trend"]
    if not trend["slope"]:
        return f"{wording.aggregate} is flat over {trend['periods']} periods"
    return (
        f"{wording.aggregate} {moved(0, trend['slope'])} by {wording.gaps(abs(trend['slope']))} "
        f"a period over {trend['periods']} periods (95% interval {wording.interval(trend)})"
    )


def context(wording: Wording) -> list[Block]:
    """The whole series, beside the periods that are compared."""
    if not (series := wording.summary.get("series")):
        return []
    found, trend, said = wording.found, series["trend"], []
    if earlier := series["earlier"]:
        said.append(
            f"Of {earlier['changes']} earlier changes, {earlier['as_large'] or 'none'} "
            f"{'was' if earlier['as_large'] < 2 else 'were'} as large."
        )
    if before := series["year_before"]:
        said.append(
            "A year before, it {} from {} to {}.".format(moved(*before), *wording.figures(*before))
        )
    if trend and wording.summary["kind"] not in TRENDS:
        flat = f"There is no clear trend over all {trend['periods']} periods."
        said.append(flat if trend["low"] <= 0 <= trend["high"] else f"In all, {_slope(wording)}.")
    if partial := [p for p in series["unfinished"] if p not in (found["higher"], found["lower"])]:
        said.append(f"Left out, since the data covers only part of it: {words.joined(partial)}.")
    points = [(row["period"], row["value"]) for row in series["periods"]]
    chart = Series(
        points,
        wording.aggregate,
        marked=[found["higher"], found["lower"]],
        percent=wording.summary["is_share"],
    )
    return [Paragraph(" ".join(said)), chart] if said else [chart]
