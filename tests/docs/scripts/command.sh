# shellcheck shell=bash
cat >scale.cl <<'END'
kernel void scale(global float *v, float k)
{
    v[get_global_id(0)] *= factor;
}
END
shown error "$(gpubridge compile scale.cl 2>&1)"
shown synopsis "$(gpubridge --help)"

numpy 'np.save("x.npy", np.ones(4, "f4")); np.save("y.npy", np.ones(4, "f4"))
np.save("in.npy", np.ones((480, 640), "f4"))'
cat >blur.cl <<'END'
kernel void blur(global const float *in, global float *out)
{
    const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    out[i] = in[i] * RADIUS;
}
END
printf aab | gzip >log.gz
example run
numpy 'assert (np.load("out.npy") == 2).all() and np.load("bins.npy")[97] == 2'

if command -v mpirun.openmpi; then
  make_solver
  echo '{backends: [cpu], monitor: {enabled: true, file: run.jsonl}}' >watch.yaml
  # On this host alone, whoever runs the tests and however few cores there are.
  export HWLOC_COMPONENTS=-gl,-opencl TMPDIR=$PWD
  # Open MPI 5 refuses these two as options, and passes over them here.
  export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
  mpirun() { mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none "$@"; }
  example report
  [[ -s run.rank3.jsonl && -s solver.html ]]
else
  skip "Open MPI is not installed" report
fi

# It is stopped once it is warm, and not by the clock.
gpubridge() {
  "$BUILD/bin/gpubridge" "${@/#2s/2min}" >kept &
  await_words warm: kept
  kill $!
  wait $!
  sed 's/ was run/s were run/' kept
}
example keep
