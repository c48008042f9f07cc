# shellcheck shell=bash
cat >blur.cl <<'END'
kernel void blur(int4 counts)
{
    float4 sum = counts;
}
END
shown error "$(gpubridge compile blur.cl 2>&1)"
