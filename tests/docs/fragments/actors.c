/* The fragments of the pages on actors. */
#include "docs/fixture.h"
#include "sim/machine.h"
#include "support/folder.h"

#include <unistd.h>

typedef struct answer {
    uint64_t tag;
    int64_t balance;
} answer;

static void finish_request(void *server, uint64_t tag, gb_status status, const void *bytes)
{
    assert_ok(status);
    *(answer *)server = (answer){tag, *(const int64_t *)bytes};
}

#include "actors/event-loop.top"
#include "handlers/in-c.top"

static gb_ring *new_ring(const char *type)
{
    gb_ring *ring = NULL;
    assert_ok(gb_ring_create(
        runtime, GB_DESC(gb_ring_desc, .type = type, .flags = GB_RING_SPAWN_ON_MESSAGE), &ring));
    return ring;
}

/* Of the type that handlers.md writes in C, whose one kind is a deposit. */
static gb_ring *start_accounts(void)
{
    assert_ok(try_start(""));
#include "handlers/in-c.inc"
    return new_ring("account");
}

static int64_t balance_of(gb_ring *ring, uint64_t id)
{
    int64_t balance = 0;
    assert_ok(gb_actor_read_state(ring, id, GB_BYTES(balance)));
    return balance;
}

static void portable_accounts_pay_and_refuse(void **state)
{
    (void)state;
    enum { PAY, DEPOSIT, BALANCE };
    assert_ok(try_start(""));
    write_test_file("account.cl", block_text("handlers/account.cl"));
#include "handlers/register.inc"
    gb_ring *ring = new_ring("account");
    const int64_t amount = 10;
    const int64_t transfer[] = {2, 7};
    int64_t balance = 0;
    assert_ok(gb_actor_tell(ring, 1, DEPOSIT, GB_BYTES(amount), PATIENCE_NS));
    assert_ok(gb_actor_ask(ring, 1, PAY, GB_BYTES(transfer), GB_NO_BYTES, PATIENCE_NS));
    assert_ok(gb_ring_settle(ring, PATIENCE_NS));
    assert_ok(gb_actor_ask(ring, 2, BALANCE, GB_NO_BYTES, GB_BYTES(balance), PATIENCE_NS));
    assert_int_equal(balance, 7);
    assert_status(gb_actor_ask(ring, 1, PAY, GB_BYTES(transfer), GB_NO_BYTES, PATIENCE_NS),
                  GB_ERROR_HANDLER);
    assert_int_equal(gb_last_refusal(), 1);
}

static void a_loop_of_sends_needs_its_most(void **state)
{
    (void)state;
    const char *source = "void fan(gb_context *cx, int *self)"
                         "{ for (int i = 0; i < *self; i++) gb_tell(cx, i, fan); }";
    assert_ok(try_start(""));
    assert_ok(gb_actor_type_register_source(
        runtime, "stated", formatted("%s%s", block_text("handlers/most-sends"), source)));
    assert_true(gb_actor_type_register_source(runtime, "unstated", source) != GB_OK);
    assert_contains(gb_last_error(), "gb_max_sends");
}

static void an_event_loop_drains_its_reply(void **state)
{
    (void)state;
    gb_ring *ring = start_accounts();
    const uint64_t id = 1;
    const gb_kind kind = 0;
    const int64_t message = 5;
    const uint64_t request_number = 99;
    answer *server = new_scratch(sizeof *server);
#include "actors/event-loop.inc"
    assert_ok(asked);
    assert_ok(drained == GB_NOT_READY ? gb_ring_drain(ring, on_result, server, 1, PATIENCE_NS)
                                      : drained);
    assert_true(server->tag == request_number && server->balance == message);
}

static void order(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)self;
    (void)message;
    (void)reply;
    const int64_t cents = 250;
    gb_port_tell(cx, 0, gb_self(cx), GB_BYTES(cents));
}

static void register_sessions(void)
{
    assert_ok(gb_actor_type_register(
        runtime,
        GB_DESC(gb_actor_type_desc, .id = "session", .state_bytes = 8,
                GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "close", .function = order)))));
}

static void a_port_leads_to_another_ring(void **state)
{
    (void)state;
    gb_ring *accounts = start_accounts();
    register_sessions();
    gb_ring *orders = new_ring("session");
    const gb_kind deposit = 0;
#include "actors/connect.inc"
    assert_ok(gb_actor_tell(orders, 3, 0, GB_NO_BYTES, PATIENCE_NS));
    assert_ok(gb_ring_settle(orders, PATIENCE_NS));
    assert_int_equal(balance_of(accounts, 3), 250);
}

static void rings_take_an_expiry_a_priority_and_a_tenant(void **state)
{
    (void)state;
    assert_ok(try_start("tenants: [{name: web}]"));
    register_sessions();
    gb_ring *sessions = NULL;
    gb_ring *ring = NULL;
#include "actors/priority.inc"
#include "actors/sessions.inc"
    assert_ok(gb_actor_ask(sessions, 1, 0, GB_NO_BYTES, GB_NO_BYTES, PATIENCE_NS));
    assert_ok(gb_actor_spawn(ring, 1, GB_NO_BYTES));
    gb_tenant_info web = {.struct_size = sizeof web};
    assert_ok(gb_tenant_get_info(runtime, "web", &web));
    assert_true(web.memory_bytes > 0);
}

static gb_status open_accounts(gb_ring *accounts)
{
    const int64_t balance = 100;
    return gb_actor_spawn(accounts, 1, GB_BYTES(balance));
}

static void serve(gb_ring *accounts)
{
    const int64_t amount = 1;
    assert_ok(gb_actor_tell(accounts, 1, 0, GB_BYTES(amount), PATIENCE_NS));
}

static void a_second_run_goes_on_from_the_snapshot(void **state)
{
    (void)state;
    gb_ring *accounts = start_accounts();
    for (int run = 1; run <= 2; run++) {
#include "snapshots/restore.inc"
        assert_ok(status);
        assert_int_equal(balance_of(accounts, 1), 100 + run);
        accounts = new_ring("account");
    }
    assert_status(gb_ring_restore(accounts, "accounts.ring", 2), GB_ERROR_MISMATCH);
    const char *mismatch = formatted("%s", gb_last_error());
    assert_int_equal(truncate("accounts.ring", 100), 0);
    assert_status(gb_ring_restore(accounts, "accounts.ring", 1), GB_ERROR_DAMAGED);
    assert_shown("snapshots/errors", formatted("%s\n%s", mismatch, gb_last_error()));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(portable_accounts_pay_and_refuse),
        EXAMPLE(a_loop_of_sends_needs_its_most),
        EXAMPLE(an_event_loop_drains_its_reply),
        EXAMPLE(a_port_leads_to_another_ring),
        EXAMPLE(rings_take_an_expiry_a_priority_and_a_tenant),
        EXAMPLE(a_second_run_goes_on_from_the_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
