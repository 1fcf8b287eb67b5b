"""How fast a formula moves with one of its parts."""

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

_RULES = {
    exp.Add: "$da + $db",
    exp.Sub: "$da - $db",
    exp.Mul: "$da * $b + $a * $db",
    exp.Div: "($da - $a / $b * $db) / $b",
}
_STEP = 1e-6


def slope(formula: Expr, part: exp.Column) -> Expr:
    """The derivative: exact for arithmetic and choices, and by a small step for other functions."""
    if part not in formula.find_all(exp.Column):
        return sql.literal(0.0)
    a, b = formula.this, formula.expression
    match formula:
        case exp.Column():
            return sql.literal(1.0)
        case exp.Paren() | exp.Nullif():
            return slope(a, part)
        case exp.Neg():
            return sql.fill("-$da", da=slope(a, part))
        case _ if rule := _RULES.get(type(formula)):
            return sql.fill(rule, a=a, b=b, da=slope(a, part), db=slope(b, part))
        case exp.Coalesce():
            choices = [(sql.fill("$x IS NOT NULL", x=x), x) for x in (a, *formula.expressions)]
        case exp.Case() if a is None:
            choices = [(branch.this, branch.args["true"]) for branch in formula.args["ifs"]]
            choices.append((exp.true(), formula.args.get("default") or exp.Null()))
        case _:
            up, down = (_scaled(formula, part, 1 + step) for step in (_STEP, -_STEP))
            return sql.fill("($up - $down) / ($h * $x)", up=up, down=down, h=2 * _STEP, x=part)
    return exp.Case(ifs=[exp.If(this=test.copy(), true=slope(x, part)) for test, x in choices])


def _scaled(formula: Expr, part: exp.Column, factor: float) -> Expr:
    scaled = sql.fill("($x * $factor)", x=part, factor=factor)
    return formula.transform(lambda node: scaled.copy() if node == part else node)
