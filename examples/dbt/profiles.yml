audited:
  target: local
  outputs:
    local:
      type: duckdb
      path: audit.duckdb
