#!/usr/bin/env bash
# Make the bundled pose model again. Usage: scripts/train_bundled.sh NEW_SCRATCH_FOLDER
set -euo pipefail
data="$1"
model="$(dirname "$0")/../src/echoform/assets/pose-fast.safetensors"

echoform pose simulate "$data" --people 1 --takes 2400 --seed 101
echoform pose simulate "$data" --people 2-3 --takes 300 --seed 102
echoform pose simulate "$data" --people 4-5 --takes 60 --seed 103
echoform pose simulate "$data" --people 2-3 --takes 400 --seed 104
echoform pose train "$data" --out "$model" --steps 15000 --force
