"""Queries that miscount, each with a twin that gives the true figure. The figure is called `v`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Wrong(NamedTuple):
    query: str
    twin: str
    verdict: str = "miscounted"


def shop(seed: int = 0, orders: int = 1200) -> dict[str, pa.Table]:
    """A star schema. The web takes most orders, and a third of those have no customer or status."""
    rng, ids = np.random.default_rng(seed), np.arange(1, orders + 1)
    web = rng.random(orders) < 0.56
    prices = np.round(rng.uniform(4, 60, 40), 2)
    order_of = np.repeat(ids, rng.integers(1, np.where(web, 5, 6)))
    product, quantity = rng.integers(0, 40, len(order_of)), rng.integers(1, 4, len(order_of))
    total = np.bincount(order_of, prices[product] * quantity)[1:].round(2)
    paid = np.repeat(ids, rng.integers(1, 4, orders))
    channel = np.where(web, "web", "shop")
    status = rng.choice(["paid", "cancelled"], orders, p=[0.9, 0.1])
    table = pa.table(
        {
            "order_id": ids,
            "customer_id": pa.array(rng.integers(1, 301, orders), mask=web & (ids % 5 < 2)),
            "store_id": rng.integers(1, 13, orders),
            "channel": channel,
            "status": pa.array(status, mask=web & (ids % 7 < 3)),
            "total": total,
            "shipping": np.round(rng.uniform(2, 9, orders), 2),
        }
    )
    in_yen, rated = ~web & (ids % 6 == 0), rng.random(orders) < np.where(web, 0.9, 0.4)
    views = np.where(ids % 10 == 0, 2000, 20)
    rate = np.where(web == (views > 20), 0.3, 0.1)
    return {
        "orders": table,
        "reloaded": pa.concat_tables([table, table.slice(orders // 2, orders // 5)]),
        "items": pa.table(
            {
                "item_id": np.arange(len(order_of)),
                "order_id": order_of,
                "product_id": product,
                "quantity": quantity,
            }
        ),
        "payments": pa.table(
            {
                "payment_id": np.arange(len(paid)),
                "order_id": paid,
                "amount": (total / np.bincount(paid)[1:])[paid - 1].round(2),
            }
        ),
        "products": pa.table(
            {"product_id": range(40), "category": ["food", "ware"] * 20, "price": prices}
        ),
        "customers": pa.table(
            {"customer_id": range(1, 301), "country": rng.choice(["DE", "FR", "IT"], 300)}
        ),
        "members": pa.table({"customer_id": range(1, 60), "tier": ["gold"] * 59}),
        "stores": pa.table(
            {
                "store_id": [*range(1, 13), 1, 2, 3],
                "region": ["north", "south"] * 6 + ["north", "south", "north"],
                "is_current": [1] * 12 + [0] * 3,
            }
        ),
        "invoices": pa.table(
            {
                "invoice_id": ids,
                "channel": channel,
                "currency": np.where(in_yen, "JPY", "EUR"),
                "amount": np.where(in_yen, total * 160, total),
                "per_euro": np.where(in_yen, 160, 1),
                "rating": pa.array(rng.integers(1, 6, orders), mask=~rated),
            }
        ),
        "ads": pa.table(
            {"ad_id": ids, "channel": channel, "views": views, "clicks": rng.binomial(views, rate)}
        ),
    }


_TOTALS = "SELECT channel, sum(total) AS v FROM orders GROUP BY channel"
_UNCANCELLED = "WHERE status <> 'cancelled' OR status IS NULL"
_COUNTS = "SELECT channel, count(*) AS v FROM orders {} GROUP BY channel"
_CLICKS = "SELECT channel, 1.0 * sum(clicks) / sum(views) AS v FROM ads GROUP BY channel"

SHOP = [
    Wrong(
        """SELECT o.channel, sum(o.total) AS v
           FROM orders o JOIN items i ON i.order_id = o.order_id GROUP BY o.channel""",
        _TOTALS,
    ),
    Wrong("SELECT channel, sum(total) v FROM items NATURAL JOIN orders GROUP BY 1", _TOTALS),
    Wrong(
        """SELECT channel, sum(shipping) AS v
           FROM items, orders WHERE orders.order_id = items.order_id GROUP BY channel""",
        "SELECT channel, sum(shipping) AS v FROM orders GROUP BY channel",
    ),
    Wrong(
        """WITH wide AS (SELECT o.*, quantity FROM orders o LEFT JOIN items USING (order_id))
           SELECT channel, avg(total) AS v, sum(quantity) AS units FROM wide GROUP BY channel""",
        "SELECT channel, avg(total) AS v FROM orders GROUP BY channel",
    ),
    Wrong(
        """SELECT sum(t.revenue) AS v
           FROM (SELECT total AS revenue FROM items JOIN orders USING (order_id)) AS t""",
        "SELECT sum(total) AS v FROM orders",
    ),
    Wrong(
        """SELECT channel, sum(quantity) AS v
           FROM payments JOIN orders USING (order_id) JOIN items USING (order_id) GROUP BY 1""",
        "SELECT channel, sum(quantity) v FROM orders JOIN items USING (order_id) GROUP BY 1",
    ),
    Wrong(
        """SELECT channel, sum(price * quantity) AS v
           FROM products JOIN items USING (product_id) JOIN orders USING (order_id)
           JOIN payments USING (order_id) GROUP BY channel""",
        """SELECT channel, sum(price * quantity) AS v
           FROM products JOIN items USING (product_id) JOIN orders USING (order_id) GROUP BY 1""",
    ),
    Wrong(
        """SELECT category, sum(price) AS v
           FROM payments JOIN items USING (order_id) JOIN products USING (product_id) GROUP BY 1""",
        "SELECT category, sum(price) v FROM products JOIN items USING (product_id) GROUP BY 1",
    ),
    Wrong(
        "SELECT region, sum(total) AS v FROM stores JOIN orders USING (store_id) GROUP BY region",
        """SELECT region, sum(total) AS v
           FROM stores JOIN orders USING (store_id) WHERE is_current = 1 GROUP BY region""",
    ),
    Wrong(
        """SELECT channel, count(o.order_id) AS v
           FROM payments p JOIN orders o ON o.order_id = p.order_id GROUP BY channel""",
        """SELECT channel, count(DISTINCT o.order_id) AS v
           FROM payments p JOIN orders o ON o.order_id = p.order_id GROUP BY channel""",
    ),
    Wrong(
        """SELECT channel, sum(total) / count(*) AS v
           FROM orders JOIN items USING (order_id) GROUP BY channel""",
        "SELECT channel, avg(total) AS v FROM orders GROUP BY channel",
    ),
    Wrong(
        """WITH spent AS (
             SELECT store_id, channel, sum(total) AS total
             FROM orders JOIN payments USING (order_id) GROUP BY store_id, channel)
           SELECT channel, avg(total) AS v FROM spent GROUP BY channel""",
        "SELECT channel, sum(total) / 12 AS v FROM orders GROUP BY channel",
    ),
    Wrong(
        """WITH baskets AS (SELECT order_id, sum(quantity) AS units FROM items GROUP BY order_id)
           SELECT sum(units) AS v FROM payments JOIN baskets USING (order_id)""",
        "SELECT sum(quantity) AS v FROM items",
    ),
    Wrong("SELECT channel, sum(total) AS v FROM reloaded GROUP BY channel", _TOTALS),
    Wrong("SELECT count(*) AS v FROM reloaded", "SELECT count(*) AS v FROM orders"),
    Wrong(
        "SELECT channel, sum(quantity) v FROM items JOIN reloaded USING (order_id) GROUP BY 1",
        "SELECT channel, sum(quantity) v FROM items JOIN orders USING (order_id) GROUP BY 1",
    ),
    Wrong(
        _COUNTS.format("JOIN customers USING (customer_id)"),
        _COUNTS.format("LEFT JOIN customers USING (customer_id)"),
    ),
    Wrong(
        "SELECT sum(total) AS v FROM customers c, orders o WHERE c.customer_id = o.customer_id",
        "SELECT sum(total) AS v FROM customers RIGHT JOIN orders USING (customer_id)",
    ),
    Wrong(_COUNTS.format("WHERE status <> 'cancelled'"), _COUNTS.format(_UNCANCELLED)),
    Wrong(
        """WITH kept AS (SELECT * FROM orders WHERE status NOT IN ('cancelled', 'lost'))
           SELECT sum(total) AS v FROM kept""",
        f"SELECT sum(total) AS v FROM orders {_UNCANCELLED}",
    ),
    Wrong(
        """SELECT channel, sum(CASE WHEN status != 'cancelled' THEN 1 ELSE 0 END) AS v
           FROM orders GROUP BY channel""",
        _COUNTS.format(_UNCANCELLED),
    ),
    Wrong(
        """SELECT count(*) AS v FROM customers
           WHERE customer_id NOT IN (SELECT customer_id FROM orders WHERE total > 200)""",
        """SELECT count(*) AS v FROM customers c WHERE NOT EXISTS (
             SELECT 1 FROM orders o WHERE total > 200 AND o.customer_id = c.customer_id)""",
    ),
    Wrong(
        """SELECT channel, sum(total) AS v FROM reloaded JOIN items USING (order_id)
           WHERE quantity > 0 GROUP BY channel""",
        _TOTALS,
    ),
    Wrong("SELECT channel, avg(1.0 * clicks / views) v FROM ads GROUP BY 1", _CLICKS, "depends"),
    Wrong(
        """WITH rates AS (
             SELECT ad_id, channel, 1.0 * sum(clicks) / sum(views) AS rate FROM ads GROUP BY 1, 2)
           SELECT channel, avg(rate) AS v FROM rates GROUP BY channel""",
        _CLICKS,
        "depends",
    ),
    Wrong(
        "SELECT sum(amount) AS v FROM invoices",
        "SELECT sum(amount) AS v FROM invoices WHERE currency = 'EUR'",
        "depends",
    ),
    Wrong(
        "SELECT channel, avg(rating) AS v FROM invoices GROUP BY channel",
        "SELECT channel, avg(coalesce(rating, 0)) AS v FROM invoices GROUP BY channel",
        "depends",
    ),
]

SHOP_RIGHT = [
    "SELECT category, sum(price) AS v FROM items JOIN products USING (product_id) GROUP BY 1",
    "SELECT channel, sum(total) AS v FROM orders JOIN members USING (customer_id) GROUP BY 1",
    """SELECT sum(total) AS v
       FROM orders JOIN customers USING (customer_id) WHERE country = 'DE'""",
    "SELECT channel, max(total) AS v FROM orders JOIN items USING (order_id) GROUP BY channel",
    "SELECT channel, count(*) AS v FROM orders JOIN items USING (order_id) GROUP BY channel",
    """SELECT o.order_id, count(o.order_id) AS v
       FROM orders o JOIN items USING (order_id) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3""",
    """SELECT sum(CASE WHEN channel = 'web' THEN 1 ELSE 0 END) AS v
       FROM orders JOIN items USING (order_id)""",
    """SELECT channel, sum(total) AS v FROM orders
       JOIN (SELECT order_id, count(*) AS n FROM items GROUP BY 1) AS i USING (order_id)
       GROUP BY channel""",
    "SELECT sum(amount / per_euro) AS v FROM invoices",
]
"""Queries that look like the wrong ones, and are right."""

_PRIORITIES = "SELECT o_orderpriority, sum(o_totalprice) AS v FROM orders GROUP BY 1"
_LINES = "lineitem JOIN orders ON l_orderkey = o_orderkey"

TPCH = [
    Wrong(f"SELECT o_orderpriority, sum(o_totalprice) AS v FROM {_LINES} GROUP BY 1", _PRIORITIES),
    Wrong(
        """SELECT n_name, sum(o_totalprice) AS v FROM nation, lineitem, customer, orders
           WHERE c_nationkey = n_nationkey AND o_custkey = c_custkey AND o_orderkey = l_orderkey
           GROUP BY n_name ORDER BY v DESC""",
        """SELECT n_name, sum(o_totalprice) AS v FROM nation, customer, orders
           WHERE c_nationkey = n_nationkey AND o_custkey = c_custkey GROUP BY n_name""",
    ),
    Wrong(
        f"SELECT avg(o_totalprice) AS v FROM {_LINES} WHERE l_shipmode = 'AIR'",
        """SELECT avg(o_totalprice) AS v FROM orders
           WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem WHERE l_shipmode = 'AIR')""",
    ),
    Wrong(
        """SELECT l_shipmode, sum(l_extendedprice) AS v
           FROM partsupp JOIN lineitem ON l_partkey = ps_partkey GROUP BY 1""",
        """SELECT l_shipmode, sum(l_extendedprice) AS v FROM partsupp
           JOIN lineitem ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey GROUP BY 1""",
    ),
    Wrong(
        """SELECT n_name, sum(c_acctbal) AS v FROM supplier
           JOIN nation ON s_nationkey = n_nationkey JOIN customer ON c_nationkey = n_nationkey
           GROUP BY n_name""",
        """SELECT n_name, sum(c_acctbal) AS v
           FROM nation JOIN customer ON c_nationkey = n_nationkey GROUP BY n_name""",
    ),
    Wrong(
        f"""WITH sales AS (SELECT * FROM {_LINES}),
            years AS (SELECT year(o_orderdate) y, sum(o_totalprice) v FROM sales GROUP BY 1)
            SELECT y, v, v - lag(v) OVER (ORDER BY y) AS change FROM years""",
        "SELECT year(o_orderdate) AS y, sum(o_totalprice) AS v FROM orders GROUP BY 1",
    ),
    Wrong(
        """SELECT c_mktsegment, sum(c_acctbal) AS v
           FROM orders JOIN customer ON o_custkey = c_custkey GROUP BY 1""",
        """SELECT c_mktsegment, sum(c_acctbal) AS v
           FROM customer WHERE c_custkey IN (SELECT o_custkey FROM orders) GROUP BY 1""",
        "depends",
    ),
    Wrong(
        "SELECT avg(l_extendedprice / l_quantity / l_linenumber) AS v FROM lineitem",
        "SELECT sum(l_extendedprice / l_quantity) / sum(l_linenumber) AS v FROM lineitem",
        "depends",
    ),
]

TPCH_RIGHT = [
    """SELECT p_mfgr, sum(p_retailprice) AS v
       FROM part JOIN lineitem ON l_partkey = p_partkey GROUP BY 1""",
    """SELECT l_shipmode, sum(ps_supplycost * l_quantity) AS v FROM partsupp, lineitem
       WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey GROUP BY 1""",
]
