#!/usr/bin/env bash
# Whether the recipe of `dino` suits a laboratory that it has never seen: OSIE MIT1003 FIGRIM OUT
set -euo pipefail
gazegan train --preset dino --data "$1" "$2" --steps 700 --decay-steps 700 --out "$4/without-figrim"
gazegan export "$4/without-figrim" --mixture 1 3 --blur 0.8 --out "$4/without-figrim.safetensors"
gazegan evaluate --data "$3" --split validation --model "$4/without-figrim.safetensors" --metrics nss cc kl
