/* Loops longer than some drivers allow, and much private and local memory. */
//! run long_loop 9 sums:uint[9]=any int=100 int=50
//! run long_loop 9 sums int=70000 int=1
//! run long_nest 9 sums int=3 int=3
//! run long_nest 9 sums int=300 int=300
//! run much_memory 512/256 sums:uint[512]=any local[8192]
//! limited long_loop llvmpipe was cut short
//! limited long_nest llvmpipe was cut short

kernel void long_loop(global uint *sums, int turns, int step)
{
    uint sum = sums[get_global_id(0)];
    /* Only one work item goes far. */
    for (int i = 0; i < (get_global_id(0) == 5 ? turns : 2); i += step) sum = sum * 33 ^ i;
    sums[get_global_id(0)] = sum;
}

kernel void long_nest(global uint *sums, int outer, int inner)
{
    uint sum = sums[get_global_id(0)];
    for (int i = 0; i < outer; i++) {
        for (int j = 0; j < inner; j++) sum = sum * 33 ^ i + j;
        if (i == outer - 1) {
            sums[get_global_id(0)] = sum;
            return;
        }
    }
}

kernel void much_memory(global uint *sums, local uint *given)
{
    local uint declared[4096];
    uint own[1024], lane = get_local_id(0), sum = sums[get_global_id(0)];
    for (uint i = 0; i < 1024; i++) own[i * 77 + lane & 1023] = sum = sum * 69069 + 1;
    for (uint i = lane; i < 4096; i += 256) given[i % 2048] = declared[i] = own[i % 1021];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < 20; i++) sum += own[sum >> 22] ^ declared[sum >> 8 & 4095] ^ given[sum >> 4 & 2047];
    sums[get_global_id(0)] = sum;
}
