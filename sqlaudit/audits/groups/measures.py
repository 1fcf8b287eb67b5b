"""The measures, as data. A measure applies to any model that has the quantities it names."""

from dataclasses import dataclass, replace

from sqlaudit.search.criteria import Check, Dice, Mean, Odds, Rate
from sqlaudit.search.expectations import Calibration
from sqlaudit.search.quantities import Quantities

HIGHER, LOWER, EITHER = (1,), (-1,), (1, -1)


@dataclass(frozen=True)
class Ratio:
    name: str
    numerator: str
    denominator: str
    worse: tuple[int, ...]
    test: type[Rate] = Rate
    relative: bool = False
    """Whether delta is a share of the overall value: the ratio is in the data's own units."""


_PPV = Ratio("predictive_parity", "tp", "selected", LOWER)
_NPV = Ratio("negative_predictive_value", "tn", "rejected", LOWER)
_FPR = Ratio("false_positive_rate", "fp", "negative", HIGHER)
_FNR = Ratio("false_negative_rate", "fn", "positive", HIGHER)

# A group qualifies under a measure if it does under any of its ratios.
MEASURES: dict[str, list[Ratio]] = {
    "accuracy": [Ratio("accuracy", "right", "rows", LOWER)],
    "predictive_parity": [_PPV],
    "precision": [replace(_PPV, name="precision")],
    "recall": [Ratio("recall", "tp", "positive", LOWER)],
    "f1": [Ratio("f1", "twice tp", "positive and selected", LOWER, Dice)],
    "false_positive_rate": [_FPR],
    "false_negative_rate": [_FNR],
    "equalized_odds": [_FPR, _FNR],
    "conditional_use_accuracy": [_PPV, _NPV],
    "treatment_equality": [Ratio("treatment_equality", "fn", "fp", EITHER, Odds)],
    "selection_rate": [Ratio("selection_rate", "selected", "rows", EITHER)],
    "calibration": [Ratio("calibration", "residual", "rows", EITHER)],
    "absolute_error": [Ratio("absolute_error", "error", "rows", HIGHER, relative=True)],
    "loss": [Ratio("loss", "loss", "rows", HIGHER, relative=True)],
}


def applicable(quantities: Quantities) -> list[str]:
    return [
        measure
        for measure, ratios in MEASURES.items()
        if all({ratio.numerator, ratio.denominator} <= quantities.keys() for ratio in ratios)
    ]


def checks(measure: str, ratio: Ratio, quantities: Quantities, delta: float) -> list[Check]:
    """One check for each direction. A quantity with a square is a number, not a count."""
    top, bottom = quantities[ratio.numerator], quantities[ratio.denominator]
    shared = [(measure, ratio.name, top, bottom, s, delta, ratio.relative) for s in ratio.worse]
    if ratio.name == "calibration":
        return [Calibration(*s, quantities["positive"], quantities["usual"]) for s in shared]
    if f"{ratio.numerator} squared" in quantities:
        return [Mean(*given, *quantities.moments(ratio.numerator)) for given in shared]
    return [ratio.test(*given) for given in shared]
