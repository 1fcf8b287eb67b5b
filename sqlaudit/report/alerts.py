"""What is wrong with a batch's column, in plain words."""

from typing import Any

_FAULTS = {
    "missing": "the batch has no such column",
    "new": "{now:.0%} of its values are new",
    "median": "its median went from {reference_median:,.6g} to {median:,.6g}, "
    "and {flagged_cells:,} of its cells are flagged",
    "cause": "it is the cause in {now:,} of the flagged rows",
    "dates": "{now:.0%} of its values are no dates, or over a decade off",
    "nulls": "its share of NULL rose from {before:.1%} to {now:.1%}",
    "far": "{now:.0%} of its values are far outside the reference's range",
    "share": "the share of '{value}' went from {before:.0%} to {now:.0%}",
    "mode": "{now:.0%} of its values are {value}",
    "spread": "its spread went from {before:,.4g} to {now:,.4g}",
    "constant": "its numbers no longer vary",
    "vanished": "no row has {listed}, which held {before:.0%} of the reference",
}


def sentence(fault: dict[str, Any]) -> str:
    listed = ", ".join(f"'{value}'" for value in fault.get("values", ()))
    return _FAULTS[fault["kind"]].format(**fault, listed=listed)
