"""Errors of each kind of rule, planted in a real table.

Few public tables have a sum, a code or a second date, so those columns are made from their own.
Each function takes a copy, and gives the right value of each cell that it spoiled.
"""

import string

import numpy as np
import pandas as pd

SHARE = 0.005
NAMES = ["José", "Müller", "Zoë", "Søren", "François", "Peña", "Åsa", "O’Neil", "Łukasz", "Дмитрий"]  # noqa: RUF001


def _rows(frame, random, among=None):
    rows = np.flatnonzero(frame.notna().any(axis=1) if among is None else among)
    return random.choice(rows, min(max(2, round(SHARE * len(frame))), len(rows) // 50), False)


class Unsuited(Exception):
    """The table has no column for this kind of error."""


def _pick(names, random, count=1):
    if len(names) < count:
        raise Unsuited
    return [names[i] for i in random.permutation(len(names))[:count]]


def _amounts(frame):
    numbers = frame.select_dtypes("number")
    varied = (numbers.nunique() > 20) & (numbers.nunique() < len(frame)) | (numbers % 1 > 0).any()
    usable = varied & (numbers.nunique() > 20) & (numbers.min() > 0) & (numbers.max() < 1e9)
    return list(numbers.columns[usable & (numbers.count() > 0.9 * len(frame))])


def _names(frame, most):
    texts = (frame[name].dropna() for name in frame.select_dtypes(exclude=["number", "bool"]))
    return [
        x.name
        for x in texts
        if x.map(type).eq(str).all()
        and 1 < x.nunique() <= most
        and x.str.fullmatch(r"\D{5,}").mean() > 0.5
    ]


def _spoil(frame, cells, wrong):
    right = {cell: frame.at[cell] for cell in cells}
    for cell, value in right.items():
        frame.at[cell] = wrong(value)
    return {cell: value for cell, value in right.items() if str(frame.at[cell]) != str(value)}


def _miskey(random, digits=2):
    """A slipped point, a lost sign, or a miss by 10% to 50%."""

    def wrong(value):
        miss = 1 + random.choice([-1, 1]) * random.uniform(0.1, 0.5)
        return round(value * random.choice([10, 0.1, -1, miss, miss, miss]), digits)

    return wrong


def _in_one(frame, random, names, wrong, among=None):
    [name] = _pick(names, random)
    rows = _rows(frame, random, frame[name].notna() if among is None else among(frame[name]))
    return _spoil(frame, [(row, name) for row in rows], wrong)


def _in_any(frame, random, names, wrong):
    rows = _rows(frame, random, frame[names].notna().all(axis=1))
    return _spoil(frame, [(row, names[random.integers(len(names))]) for row in rows], wrong)


def look_up(frame, random):
    sizes = frame.nunique()
    keys = frame.select_dtypes(exclude="float").columns
    [key] = _pick(keys[(sizes[keys] >= 6) & (sizes[keys] <= len(frame) / 15)], random)
    regions = ["North", "East", "South", "West", "Central"]
    codes = frame[key].map(frame[key].value_counts().rank(method="first")) % len(regions)
    frame["zone"] = codes.map(dict(enumerate(regions)))
    return _in_one(frame, random, ["zone"], lambda v: random.choice([r for r in regions if r != v]))


def order_of_dates(frame, random):
    [name] = _pick(_amounts(frame), random)
    days = pd.to_timedelta(random.integers(1000, size=len(frame)), "D")
    frame["ordered"] = pd.Timestamp("2020-01-01") + days
    frame["shipped"] = frame.ordered + pd.to_timedelta(
        (frame[name].rank(pct=True) * 30).round(), "D"
    )
    rows = _rows(frame, random, frame.shipped.notna())
    early = iter(frame.ordered[rows] - pd.to_timedelta(random.integers(1, 60, len(rows)), "D"))
    return _spoil(frame, [(row, "shipped") for row in rows], lambda _: next(early))


def order_of_numbers(frame, random):
    [name] = _pick(_amounts(frame), random)
    frame["paid"] = (frame[name] * random.uniform(0.2, 1, len(frame))).round(4)
    rows = _rows(frame, random, frame[name].notna())
    more = iter((frame[name][rows] * random.uniform(1.1, 2, len(rows))).round(4))
    return _spoil(frame, [(row, "paid") for row in rows], lambda _: next(more))


def _with_sum(frame, random):
    terms = _pick(_amounts(frame), random, 2)
    for name in terms:  # as amounts of money, of about one size
        frame[f"{name} due"] = (frame[name] * 100 / frame[name].median()).round(2)
    late = random.random(len(frame)) < 0.03
    frame["fee"] = np.where(late, random.uniform(5, 40, len(frame)).round(2), 0)
    parts = [*(f"{name} due" for name in terms), "fee"]
    frame["total"] = frame[parts].sum(axis=1, skipna=False).round(2)
    frame.drop(columns=terms, inplace=True)
    return [*parts[:2], "total"]


def _with_product(frame, random):
    [name] = _pick(_amounts(frame), random)
    frame["price"] = (frame.pop(name).pipe(lambda x: x * 20 / x.median()) + 0.5).round(2)
    frame["quantity"] = random.geometric(0.3, len(frame)).astype(float)
    frame["total"] = (frame.price * frame.quantity).round(2)
    return ["price", "total"]


def sum_in_the_total(frame, random):
    return _in_any(frame, random, _with_sum(frame, random)[-1:], _miskey(random))


def sum_in_any_cell(frame, random):
    return _in_any(frame, random, _with_sum(frame, random), _miskey(random))


def product(frame, random):
    return _in_any(frame, random, _with_product(frame, random), _miskey(random))


def fixed_ratio(frame, random):
    [name] = _pick(_amounts(frame), random)
    frame["kg"] = (frame.pop(name).pipe(lambda x: x * 70 / x.median()) + 1).round(1)
    frame["lb"] = (frame.kg * 2.20462).round(1)
    return _in_any(frame, random, ["kg", "lb"], _miskey(random, 1))


def null_together(frame, random):
    names = _pick(frame.columns[frame.notna().all()], random, 3)
    frame[names] = frame[names].mask(pd.Series(random.random(len(frame)) < 0.3), axis=0)
    return _in_any(frame, random, names, lambda _: None)


def shape(frame, random):
    numbers = random.integers(10**7, size=len(frame))
    layout = random.choice(["ORD-{:07d}", "(555) {:07d}", "user{}@example.com", "{:07d}-XK"])
    frame["code"] = [layout.format(number) for number in numbers]
    slips = [lambda v: v[:5], lambda v: v + " ", lambda v: "".join(filter(str.isalnum, v))]
    return _in_one(frame, random, ["code"], lambda v: slips[random.integers(len(slips))](v))


def number_as_text(frame, random):
    [name] = _pick(_amounts(frame), random)
    frame[name] = frame[name].map("{:.2f}".format, na_action="ignore")
    forms = ["{} kg", "${}", "about {}", "unknown"]
    return _in_one(frame, random, [name], lambda v: random.choice(forms).format(v))


def placeholder(frame, random):
    [name] = _pick([*_amounts(frame), *_names(frame, len(frame))], random)
    word = random.choice([-999, -9999] if frame[name].dtype.kind in "if" else ["N/A", "NULL", "?"])
    return _in_one(frame, random, [name], lambda _: word.item())


def encoding(frame, random):
    [name] = _pick(_names(frame, len(frame)), random)
    frame["contact"] = frame[name] + " " + random.choice(NAMES, len(frame))
    return _in_one(frame, random, ["contact"], lambda v: v.encode().decode("cp1252", "replace"))


def spelling(frame, random):
    def mistype(text):
        """One letter replaced, added, dropped or swapped with the next."""
        at, letter = random.integers(len(text) - 1), random.choice(list(string.ascii_lowercase))
        pair = text[at : at + 2]
        middle = [letter + pair[1], letter + pair, pair[1], pair[::-1]][random.integers(4)]
        return text[:at] + middle + text[at + 2 :]

    names = _names(frame, len(frame) / 20)
    return _in_one(frame, random, names, mistype, lambda x: x.str.len() > 3)


def times_1000(frame, random):
    return _in_one(frame, random, _amounts(frame), lambda value: value * 1000)


KINDS = [
    *(look_up, order_of_dates, order_of_numbers, sum_in_the_total, sum_in_any_cell, product),
    *(
        fixed_ratio,
        null_together,
        shape,
        number_as_text,
        placeholder,
        encoding,
        spelling,
        times_1000,
    ),
]
