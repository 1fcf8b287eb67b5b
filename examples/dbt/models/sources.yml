version: 2
sources:
  - name: sqlaudit
    tables:
      - name: runs
      - name: nightly_alerts
