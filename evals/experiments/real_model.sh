#!/bin/sh
# Serve SmolLM2 with llama.cpp on loopback and run the BANKING77 suite twice. Use `make real`.
set -eu
home=.llama
suite=evals/banking77-smollm.yaml
out=wfkit-out/real
mkdir -p $out

: >$home/server.log
sh evals/setup/llama.sh serve 8931 >>$home/server.log 2>&1 &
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

"$BIN/wfkit" eval $suite --cache $home/cache --estimate
"$BIN/wfkit" eval $suite --cache $home/cache --out $out --record $out/replies.jsonl
"$BIN/wfkit" eval $suite --cache $home/cache --out $out/again --json >$out/result.json
"$BIN/python" -c '
import json, sys
sent = json.load(sys.stdin)["candidates"][0]["requests_sent"]
print(f"The second run sent {sent} requests.")
sys.exit(sent != 0)
' <$out/result.json
