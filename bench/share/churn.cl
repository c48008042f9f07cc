/* Arithmetic and little else, so that a launch's time is in proportion to its groups.
 *
 * With an odd factor, exactly one of a group's 256 values ends as a multiple of 256. It is added to
 * the group's total, so a group that is left out or run twice shows. */
kernel void churn(global uint *totals, uint factor, uint rounds)
{
    uint value = (uint)get_global_id(0);
    for (uint round = 0; round < rounds; round++) {
        value = value * factor + 1;
    }
    if (value % 256 == 0) {
        totals[get_group_id(0)] += value + 1;
    }
}
