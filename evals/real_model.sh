#!/bin/sh
# Serve SmolLM2 with llama.cpp on loopback and run the BANKING77 suite twice. Use `make real`.
set -eu
home=.llama
suite=evals/banking77-smollm.yaml
out=wfkit-out/real
PATH=$PWD/$home/env/bin:$PATH
mkdir -p $home $out

if ! command -v llama-server >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "Put llama.cpp's llama-server on your PATH, or micromamba to have it installed." >&2
        exit 2
    fi
    micromamba create --yes --quiet --prefix "$PWD/$home/env" \
        --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f $home/smollm2.gguf ]; then
    "$BIN/python" evals/smollm_gguf.py $home/f16.gguf
    llama-quantize $home/f16.gguf $home/q8.gguf Q8_0 >$home/quantize.log 2>&1
    mv $home/q8.gguf $home/smollm2.gguf
    rm $home/f16.gguf
fi

llama-server --model $home/smollm2.gguf --alias smollm2-135m --host 127.0.0.1 --port 8931 \
    --ctx-size 4096 --parallel 2 --flash-attn on --jinja >$home/server.log 2>&1 &
server=$!
trap 'kill $server 2>/dev/null && wait $server || true' EXIT
trap 'exit 3' INT TERM
until grep -q 'server is listening' $home/server.log; do
    if ! kill -0 $server 2>/dev/null; then
        echo "llama-server did not start. See $home/server.log." >&2
        exit 2
    fi
    sleep 1
done

"$BIN/wfkit" eval $suite --cache $home/cache --out $out
"$BIN/wfkit" eval $suite --cache $home/cache --out $out/again --json >$out/result.json
"$BIN/python" -c '
import json, sys
sent = json.load(sys.stdin)["candidates"][0]["requests_sent"]
print(f"The second run sent {sent} requests.")
sys.exit(sent != 0)
' <$out/result.json
