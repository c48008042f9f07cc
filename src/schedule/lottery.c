/* Picks which of a kernel's quick launches are timed. */
#include "schedule/lottery.h"

#include "base/status.h"

/* No gap is longer than one part in RAMP of the quick launches so far, so a kernel's histograms
 * never lag far behind its count. */
enum { LONGEST_GAP = 256, RAMP = 32 };

/* The finalizer of SplitMix64. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

uint16_t gbi_lottery_draw(gbi_lottery *lottery, uint64_t now_ns)
{
    const uint16_t weight = (uint16_t)(lottery->passed + 1);
    lottery->quick_count += weight;
    const bool are_frequent = now_ns - lottery->picked_at_ns < (uint64_t)GBI_QUICK_NS * weight;
    const uint64_t longest = gbi_min(lottery->quick_count / RAMP + 1, LONGEST_GAP);
    lottery->left = are_frequent ? (uint32_t)(scramble(lottery->quick_count) % longest) : 0;
    lottery->passed = lottery->left;
    lottery->picked_at_ns = now_ns;
    return weight;
}
