"""A Spark Connect server with two executors: spark_cluster.py SETTINGS_AS_JSON.

For each line of input, it prints how many cached partitions each executor holds.
"""

import json
import sys

from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local-cluster[2,1,1024]")
session = builder.config(map=json.loads(sys.argv[1])).getOrCreate()
print("ready", flush=True)
for _ in sys.stdin:
    listed = session.sparkContext._jsc.sc().statusStore().executorList(True)
    executors = [listed.apply(i) for i in range(listed.size())]
    print(*(x.rddBlocks() for x in executors if x.id() != "driver"), flush=True)
session.stop()
