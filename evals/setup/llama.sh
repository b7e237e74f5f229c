#!/bin/sh
# SmolLM2 on llama.cpp, for `make real` and the tests. All that it makes goes in .llama/.
#   install         get llama.cpp, unless llama-server is on the PATH
#   convert PYTHON  download the model and write it as 8-bit GGUF
#   check           succeed if both are done
#   serve PORT      serve the model on loopback until stopped
set -eu
cd "$(dirname "$0")/../.."
home=$PWD/.llama
model=$home/smollm2.gguf
PATH=$home/env/bin:$PATH

case ${1:-} in
install)
    command -v llama-server >/dev/null && exit
    if ! command -v micromamba >/dev/null; then
        echo "Put llama.cpp's llama-server on your PATH, or micromamba to have it installed." >&2
        exit 2
    fi
    micromamba create --yes --quiet --prefix "$home/env" \
        --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
    ;;
convert)
    [ -f "$model" ] && exit
    mkdir -p "$home"
    "$2" evals/setup/smollm_gguf.py "$home/f16.gguf"
    if ! llama-quantize "$home/f16.gguf" "$home/q8.gguf" Q8_0 >"$home/quantize.log" 2>&1; then
        echo "llama-quantize failed. See $home/quantize.log." >&2
        exit 2
    fi
    mv "$home/q8.gguf" "$model"
    rm "$home/f16.gguf"
    ;;
check)
    command -v llama-server >/dev/null && [ -f "$model" ]
    ;;
serve)
    exec llama-server --model "$model" --alias smollm2-135m --host 127.0.0.1 --port "$2" \
        --ctx-size 4096 --parallel 2 --flash-attn on --jinja
    ;;
*)
    echo "Usage: sh evals/setup/llama.sh install | convert PYTHON | check | serve PORT" >&2
    exit 2
    ;;
esac
