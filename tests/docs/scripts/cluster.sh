# shellcheck shell=bash
has_cluster || { skip "there is no libnats" server worker use program && exit; }
sed -i "s/4222/$(free_ports 1)/" .blocks/{server,worker,use,program}
# tests/package has the real one.
pkg-config() { echo "-I$SOURCE/include -L$BUILD/lib -Wl,-rpath,$BUILD/lib -lgpubridge-cluster -lgpubridge"; }

block_in_background server server
server=$!
await_words "Server is ready" server.log
block_in_background worker worker
worker=$!
await_words "is serving" worker.log
shown worker "$(<worker.log)"
example use
example program
says "total 5"

kill "$worker"
wait "$worker"
block_in_background again worker
worker=$!
await_words "is serving" again.log
example program
says "total 10"
kill -KILL "$worker" "$server"
wait
