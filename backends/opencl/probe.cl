/* Shows whether a driver counts `local` variables in a kernel's local memory. It is never run. */
kernel void gb_probe(global uint *words)
{
    local uint group[2];
    group[get_local_id(0)] = words[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    words[get_global_id(0)] = group[1 - get_local_id(0)];
}
