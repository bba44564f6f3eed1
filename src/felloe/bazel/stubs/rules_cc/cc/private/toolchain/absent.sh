#!/bin/sh
echo "felloe's stand-in for rules_cc does not have this tool." >&2
exit 1
