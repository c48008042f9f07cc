# shellcheck shell=bash
gpubridge policy stalls.yaml >/dev/null

# With any turns it never ends, so each of these runs out of time however fast the machine is.
cat >spin.cl <<'END'
kernel void spin(volatile global float *v, int turns) { while (v[0] < turns) {} }
END
spin() { gpubridge run spin --file spin.cl --global 1 v=zeros:1 turns=1 "$@" 2>&1 || true; }

policy '{backends: [cpu], cpu: {compiler: nocc}}'
shown no-compiler "$(spin)"

policy 'backends: [cpu]'
gpubridge run spin --file spin.cl --global 1 v=zeros:1 turns=0 # so that it is in the cache
example timeout 1
policy '{backends: [cpu], stalls: {time: 100ms}}'
gpubridge run spin --file spin.cl --global 1 v=zeros:1 turns=1 --timeout 2min 2>log &
await_words "is running" log
kill $!
shown warning "$(<log)"

if has_only_software_devices; then
  policy 'backends: [cuda, cpu]'
  example no-driver 1
  policy '{backends: [opencl, cpu], health: {hang_time: 2s}}'
  shown hang "$(spin --device opencl)"
else
  skip "its devices are not this machine's" no-driver hang
fi
