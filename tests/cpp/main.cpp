/* The tests of the C++ layer. They are one translation unit, since each costs seconds to build. */
#include "actors.hpp"
#include "buffers.hpp"
#include "kernels.hpp"
#include "pipelines.hpp"
#include "runtimes.hpp"
#include "types.hpp"

#include <cstdlib>

void *operator new(size_t size_bytes)
{
    allocations++;
    void *const memory = std::malloc(size_bytes);
    if (memory == nullptr) {
        throw std::bad_alloc();
    }
    return memory;
}

void operator delete(void *memory) noexcept
{
    std::free(memory);
}

void operator delete(void *memory, size_t) noexcept
{
    std::free(memory);
}

int main()
{
    const CMUnitTest tests[] = {
        TEST(a_policy_is_set_read_and_refused),
        TEST(devices_are_listed_and_found),
        TEST(a_lost_device_fails_its_selftest_and_is_reported),
        TEST(a_stall_is_reported),
        TEST(what_a_callback_throws_comes_from_the_next_poll),
        TEST(things_can_be_destroyed_in_every_order),
        TEST(a_handle_that_is_closed_throws),
        TEST(functions_that_hold_handles_are_freed_with_the_runtime),
        TEST(a_callback_cannot_close_its_runtime),
        TEST(buffers_count_in_elements),
        TEST(handles_pass_to_c_and_back),
        TEST(wraps_are_the_containers_own_memory),
        TEST(a_mapping_holds_work_back_until_it_ends),
        TEST(a_wrap_that_is_destroyed_ends_a_mapping_in_its_way),
        TEST(source_takes_structs_vectors_and_local_memory),
        TEST(a_signature_that_differs_is_refused),
        TEST(padding_that_only_the_source_spells_out_is_no_difference),
        TEST(functions_run_as_kernels),
        TEST(a_descriptor_of_c_is_a_kernel_too),
        TEST(each_launch_option_has_its_effect),
        TEST(events_tell_how_work_ended),
        TEST(a_launch_allocates_nothing),
        TEST(a_pipeline_runs_containers_and_functions),
        TEST(a_pipeline_can_make_its_items_and_sum_them_up),
        TEST(a_pipeline_refuses_items_of_another_type),
        TEST(actors_from_source_are_checked_and_run),
        TEST(member_functions_are_handlers),
        TEST(batches_and_asks_report_each_outcome),
        TEST(a_handler_can_reply_with_a_launch_or_refuse),
        TEST(a_full_queue_is_no_exception),
        TEST(keys_and_ports_route_messages),
        TEST(lambdas_reach_their_ring_through_the_context),
    };
    return _cmocka_run_group_tests("cpp", tests, std::size(tests), nullptr, nullptr);
}
