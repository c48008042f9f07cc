/* vload and vstore at any element in each space, asynchronous copies, and fences. */
//! also cpu -g
//! run memory 16/8 out:long[slots] bytes:uchar[531]=any words:int[300]=any table:short[40]=any
//!     reals:float[66]=-9..9 longs:ulong[65]=any copied:int[96]
#include "../slots.clh"

#ifdef IS_ORACLE /* PoCL 6 cannot link it in OpenCL C 1.2. Its copies are done after a barrier. */
#define wait_group_events(count, events) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

kernel void memory(global long *out, global uchar *bytes, global int *words, constant short *table,
                   global float *reals, global ulong *longs, global int *copied)
{
    local int tile[48];
    local ushort halves[8 * 9];
    int item = ITEM, lane = get_local_id(0), group = get_group_id(0);
    out += item;
    global uchar *mine = bytes + 33 * item + 1;
    PUTV(uchar, 16, vload16(1, mine)); PUTV(uchar, 3, vload3(5, mine)); PUTV(uchar, 2, vload2(0, mine + 3));
    vstore8(vload8(0, mine + 1) + (uchar)1, 0, mine + 2);
    vstore3((uchar3)(1, 2, item), 7, mine);
    PUTV(short, 4, vload4(lane, table + 1)); PUTV(short, 3, vload3(lane, table));
    vstore4(vload4(item, reals + 1).wzyx, item, reals + 1);
    vstore3(vload3(item, longs + 1).zxy, item, longs + 1);
    vstore8(convert_ushort8(vload8(0, words + item)), 0, halves + 9 * lane + 1);
    int own[9] = {0};
    vstore3(vload3(item, words), item % 3, own);
    PUTV(int, 4, vload4(1, own + (item & 1)));
    mem_fence(CLK_GLOBAL_MEM_FENCE); read_mem_fence(CLK_LOCAL_MEM_FENCE);
    write_mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE);
    PUTV(ushort, 4, vload4(1, halves + 9 * (7 - lane) + 1));

    prefetch(words, 16);
    event_t events[2];
    events[0] = async_work_group_copy(tile, words + 100 * group, 21, 0);
    events[1] = async_work_group_strided_copy(tile + 21, words + group, 11, 7, 0);
    wait_group_events(2, events);
    PUT(tile[31 - lane]); PUT(tile[lane * 2]);
    event_t done = async_work_group_strided_copy(copied + 48 * group, tile, 13, 3, 0);
    wait_group_events(1, &done);
}
