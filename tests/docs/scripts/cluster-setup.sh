# shellcheck shell=bash
has_cluster || { skip "there is no libnats" secrets server worker client && exit; }
from_first_steps() { sed -n "/^\`\`\`[a-z]* $1\$/,/^\`\`\`\$/{//!p}" "$SOURCE/docs/cluster.md" >"$1"; }
from_first_steps counter.cl
from_first_steps client.c
"$CC" client.c -o client -I"$SOURCE/include" -L"$BUILD/lib" -Wl,-rpath,"$BUILD/lib" \
  -lgpubridge-cluster -lgpubridge
SERVERS=IP:127.0.0.1 example secrets

read -ra ports < <(free_ports 6)
export ADDRESS=127.0.0.1 ROUTES URLS
ROUTES=$(printf 'nats://127.0.0.1:%s,' "${ports[@]:3}" | sed 's/,$//')
URLS=$(printf 'tls://127.0.0.1:%s,' "${ports[@]:0:3}" | sed 's/,$//')
servers=()
for index in 0 1 2; do
  NAME=s$index PORT=${ports[index]} ROUTE_PORT=${ports[index + 3]} block_in_background "s$index" server
  servers+=($!)
done
trap 'tail -n 8 ./*.log >&2' EXIT
for index in 0 1 2; do
  await_words "Server is ready" "s$index.log"
done
await_words "metadata leader" s?.log
block_in_background first worker
worker=$!
await_words "is serving" first.log
example client
says "  serving" "samples 3 6, total 5"
# A drain needs the rest of a worker's permissions. A purge, which harms replicas, is not among them.
kill "$worker"
wait "$worker"
block_in_background second worker
await_words "is serving" second.log

# nats USER PORT: sends its input in NATS's own protocol, and prints the server's answers.
nats() {
  "$PYTHON" -c '
import json, socket, ssl, sys
user, port = sys.argv[1:]
plain = socket.create_connection(("127.0.0.1", int(port)), 60)
plain.makefile("rb", 0).readline()
secure = ssl.create_default_context(cafile="ca.pem").wrap_socket(plain, server_hostname="127.0.0.1")
login = {"user": user, "pass": open(f"{user}.password").read().strip(), "verbose": False}
lines = [f"CONNECT {json.dumps(login)}", *sys.stdin.read().splitlines()]
secure.sendall("".join(line + "\r\n" for line in lines).encode())
for line in secure.makefile():
    print(line, end="")
    if line.startswith(("PONG", "{")):
        break' "$@"
}
# shellcheck disable=SC2016
writes=('$KV.gb-default-workers.w' '$KV.gb-default-actors.t' gb.default.{state,news,records,inbox}.x
  '$JS.API.STREAM.'{DELETE,PURGE,MSG.GET,MSG.DELETE}.gb-default-log '$JS.API.STREAM.MSG.GET.gb-default-state'
  '$JS.API.CONSUMER.CREATE.gb-default-log' gb.other.worker.w.launch)
reads=('>' gb.default.{worker,log,state,inbox,inbox.worker}'.>')
printed=$({ printf 'PUB %s 0\n\n' "${writes[@]}" && printf 'SUB %s 1\n' "${reads[@]}" && echo PING; } |
  nats app "${ports[0]}")
for subject in "${writes[@]}"; do says "Violation for Publish to \"$subject\""; done
for subject in "${reads[@]}"; do says "Violation for Subscription to \"$subject\""; done

stream_info() {
  # shellcheck disable=SC2016
  printf 'SUB gb.default.inbox.worker.x 1\nPUB $JS.API.STREAM.INFO.%s gb.default.inbox.worker.x 0\n\n' "$1" |
    nats worker "${ports[0]}"
}
for stream in gb-default-{state,log} KV_gb-default-{actors,workers}; do
  printed=$(stream_info "$stream")
  says '"num_replicas":3'
done

# The one that leads the bucket of workers, whose loss holds up every lease.
[[ $printed =~ \"leader\":\"s([0-2])\" ]]
kill -KILL "${servers[BASH_REMATCH[1]]}"
# On a busy machine a client may give up on the worker's renewal. It has sent no message by then.
for _ in {1..600}; do
  ! printed=$(./client 2>&1) || break
  says "triple"
  sleep 0.1
done
says "samples 3 6, total 10"
if grep -F Violation first.log second.log; then false; fi
trap - EXIT
jobs -p | xargs kill -KILL 2>/dev/null || true
wait
