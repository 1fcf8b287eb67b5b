#!/bin/sh
# Usage: nightly.sh TABLE [OPTIONS OF monitor]. Checks the table's last period that has ended.
sqlaudit monitor "$@" --save nightly --html nightly.html --fail-on-findings
status=$?
case $status in
  0) echo "Publishing $1" ;;
  1) echo "Holding $1 back: see nightly.html" >&2 ;;
  *) echo "The audit did not run, so $1 is unchecked" >&2 ;;
esac
exit $status
