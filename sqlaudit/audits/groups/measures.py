"""The measures, as data. A measure applies to any model that has the quantities it names."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sqlaudit.search.checks import Check, Form, Mean, Odds, Rate

HIGHER, LOWER, EITHER = (1,), (-1,), (1, -1)


@dataclass(frozen=True)
class Ratio:
    name: str
    numerator: str
    denominator: str
    """Quantities to add up, as in `tp + fp`."""
    worse: tuple[int, ...]
    odds: bool = False
    """Whether the numerator is no part of the denominator."""
    relative: bool = False
    """Whether delta is a share of the overall value: the ratio is in the data's own units."""

    @property
    def quantities(self) -> set[str]:
        return {*self.numerator.split(" + "), *self.denominator.split(" + ")}


_PPV = Ratio("predictive_parity", "tp", "tp + fp", LOWER)
_NPV = Ratio("negative_predictive_value", "tn", "tn + fn", LOWER)
_FPR = Ratio("false_positive_rate", "fp", "fp + tn", HIGHER)
_FNR = Ratio("false_negative_rate", "fn", "fn + tp", HIGHER)

# A group qualifies under a measure if it does under any of its ratios.
MEASURES: dict[str, list[Ratio]] = {
    "accuracy": [Ratio("accuracy", "right", "rows", LOWER)],
    "predictive_parity": [_PPV],
    "false_positive_rate": [_FPR],
    "false_negative_rate": [_FNR],
    "equalized_odds": [_FPR, _FNR],
    "conditional_use_accuracy": [_PPV, _NPV],
    "treatment_equality": [Ratio("treatment_equality", "fn", "fp", EITHER, odds=True)],
    "selection_rate": [Ratio("selection_rate", "selected", "rows", EITHER)],
    "calibration": [Ratio("calibration", "residual", "rows", EITHER)],
    "absolute_error": [Ratio("absolute_error", "error", "rows", HIGHER, relative=True)],
    "loss": [Ratio("loss", "loss", "rows", HIGHER, relative=True)],
}


def applies(measure: str, forms: Mapping[str, Form]) -> bool:
    return all(ratio.quantities <= forms.keys() for ratio in MEASURES[measure])


def checks(measure: str, forms: Mapping[str, Form], delta: float) -> list[Check]:
    """One check per ratio and direction. A quantity with a square is a number, not a count."""
    made: list[Check] = []
    for ratio in MEASURES[measure]:
        top, bottom = (
            np.sum([forms[name] for name in part.split(" + ")], axis=0)
            for part in (ratio.numerator, ratio.denominator)
        )
        squares = forms.get(f"{ratio.numerator} squared")
        for sign in ratio.worse:
            shared = (measure, ratio.name, top, bottom, sign, delta, ratio.relative)
            if squares is not None:
                made.append(Mean(*shared, squares, ideal_is_zero=ratio.worse == EITHER))
            else:
                made.append((Odds if ratio.odds else Rate)(*shared))
    return made
