#!/usr/bin/env bash
# Runs of five of the paper's deep models that are short enough for a CPU; shipped_weights.sh
# trains the sixth, mlnet. Run again, it goes on where it was stopped.
set -euo pipefail
if [ $# -lt 3 ]; then
    echo "usage: deep_models.sh OSIE MIT1003 OUT [PRESET...]" >&2
    exit 2
fi
osie=$1 mit=$2 out=$3
shift 3
[ $# -gt 0 ] || set -- salgan opensalicon salnet sam-vgg sam-resnet
data=("$osie" "$mit")

# The presets' own optimisers are for runs of many times the length. Targets are blurred by half
# of sigma, since maps as coarse as these add a blur of their own. The caller's flags overrule these.
train() {
    gazegan train --preset "$preset" --data "${data[@]}" --out "$out/$preset" \
        --optimiser adam --beta1 0.9 --weight-decay 0 --sigma-share 0.5 \
        --steps "$1" --decay-steps "$1" --checkpoint-every "$1" "${@:2}"
}

# OpenSALICON's map is a 32nd of its input's size, but its head has only 1,025 weights.
# So it learns more from few large pictures than from many small ones.
train_on_some() {
    local data=("$out/some-osie" "$out/some-mit1003")
    local subset=(python "$(dirname "$0")/subset.py" --train 80 --validation 20)
    "${subset[@]}" "$osie" "${data[0]}"
    "${subset[@]}" "$mit" "${data[1]}"
    train "$@"
}

sam=(--backbone frozen --size 144 192 --batch 2 --learning-rate 1e-4)
for preset; do
    case $preset in
    salgan) train 600 --backbone frozen --batch 2 --learning-rate 1e-4 ;;
    opensalicon) train_on_some 400 --backbone frozen --size 768 1024 --batch 4 --optimiser sgd --learning-rate 1e-5 ;;
    salnet) train 1200 --size 48 64 --batch 4 --learning-rate 5e-5 --sigma-share 1 ;;
    sam-vgg) train 400 "${sam[@]}" ;;
    sam-resnet) train 500 "${sam[@]}" ;;
    *) echo "deep_models.sh: no short run of $preset" >&2 && exit 2 ;;
    esac
done
