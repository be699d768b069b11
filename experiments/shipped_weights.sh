#!/usr/bin/env bash
# Trains and exports the shipped models. Run again, it goes on where it was stopped.
# FIRST_SMALL is small.safetensors of version 0.1.0, which the new `small` starts from.
set -euo pipefail
if [ $# -ne 5 ]; then
    echo "usage: shipped_weights.sh OSIE MIT1003 FIGRIM FIRST_SMALL OUT" >&2
    exit 2
fi
osie=$1 mit=$2 figrim=$3 first_small=$4 out=$5
