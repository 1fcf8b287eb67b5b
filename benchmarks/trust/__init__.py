"""The scorecard: each verdict scored both ways, on real tables with a known truth."""
