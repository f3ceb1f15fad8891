#!/usr/bin/env bash
# Measures durable publishes of 1 KiB with wrk, on Linux: against an empty chi handler at 64
# connections, and the bytes that each write path gives the device at one. Needs wrk and jq.
# Usage: bench/wrk.sh [ROUNDS [SECONDS]]
set -euo pipefail
cd "$(dirname "$0")"
rounds=${1:-5} seconds=${2:-4} addr=127.0.0.1:18181
work=$(mktemp -d "${TMPDIR:-/var/tmp}/keelmq-bench.XXXXXX")
pid=
stop() { [ -z "$pid" ] || { kill "$pid"; wait "$pid" || true; }; pid=; }
trap 'stop; rm -rf "$work"' EXIT

go build -o "$work/empty" ./empty
go build -C .. -o "$work/keelmq" .
echo 'wrk.method = "POST"; wrk.body = string.rep("x", 1024)' >"$work/publish.lua"

start() {
  rm -rf "$work/data"
  env KEELMQ_ADDR=$addr KEELMQ_DATA_DIR="$work/data" KEELMQ_LOG_LEVEL=warn "$@" &
  pid=$!
  sleep 1
}
# load CONNECTIONS prints the requests a second and their number.
load() {
  wrk -t1 -c"$1" -d"${seconds}s" -s "$work/publish.lua" "http://$addr/v1/topics/bench/messages" |
    awk '/Non-2xx|Socket errors/ { print > "/dev/stderr"; exit 1 } /requests in/ { n = $1 } /Requests\/sec/ { print int($2), n }'
}
device_bytes() { awk '{ printf "%.0f", $7 * 512 }' "/sys/dev/block/$(stat -c '%Hd:%Ld' "$work")/stat"; }

echo "empty/s keelmq/s ratio requests/flush anonymous_MiB"
for _ in $(seq "$rounds"); do
  start "$work/empty" $addr
  empty=$(load 64)
  stop
  start "$work/keelmq"
  ours=$(load 64)
  flushes=$(curl -sf "http://$addr/v1/store" | jq .flush.flushes)
  memory=$(awk '/RssAnon/ { print $2 }' "/proc/$pid/status")
  stop
  echo "$empty $ours $flushes $memory" | awk '{ printf "%7d %8d %5.2f %14.1f %13d\n", $1, $3, $3 / $1, $4 / $5, $6 / 1024 }'
done

for pool in true false; do
  start KEELMQ_TRANSIENT_POOL=$pool "$work/keelmq"
  sync
  before=$(device_bytes)
  ours=$(load 1)
  echo "$ours $before $(device_bytes)" |
    awk -v pool=$pool '{ printf "one connection, pool %s: %d/s, %.1f device bytes for each byte of body\n", pool, $1, ($4 - $3) / $2 / 1024 }'
  stop
done
