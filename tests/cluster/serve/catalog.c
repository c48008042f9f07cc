/* Which of a worker's kernels its clients see. */
#include "cluster/serve/fixture.h"

#include <stdio.h>
#include <string.h>

/* Its IDs, each with a space after it. */
static uint64_t list_kernels(peer *client, const char *after, char *ids, size_t capacity)
{
    gbc_list_write(after, &client->message);
    peer_send(client, &client->control);
    const void *bytes = NULL;
    size_t size_bytes = 0;
    gbc_catalog catalog;
    assert_ok(peer_receive(client, &bytes, &size_bytes));
    assert_ok(gbc_catalog_read(bytes, size_bytes, &catalog));
    assert_false(catalog.has_more);
    *ids = '\0';
    for (gbc_catalog_entry entry; gbc_catalog_next(&catalog, &entry);) {
        snprintf(ids + strlen(ids), capacity - strlen(ids), "%s ", entry.id);
    }
    return catalog.catalog_hash;
}

static void only_offered_kernels_are_listed_or_loaded(void **state)
{
    (void)state;
    start(.kernels = (const char *[]){"ad?*", "saxpy", "cluster/*"}, .kernel_count = 3);
    peer *client = open_with(UINT32_MAX);
    char ids[256];
    const uint64_t hash = list_kernels(client, "", ids, sizeof ids);
    assert_string_equal(ids, "add saxpy ");
    assert_fails(peer_run(client, LOAD(1, "held", PARAMS)), GB_ERROR_NOT_FOUND, "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "cluster/zero", "uchar *to")), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "kernel void add() {}", "")), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "add", "float *v, uint k")), GB_ERROR_MISMATCH, PARAMS);
    add_kernel("other", add);
    assert_ok(gb_kernel_register(the.runtime,
                                 GB_DESC(gb_kernel_desc, .id = "add-elsewhere", .signature = PARAMS,
                                         .flags = GB_KERNEL_BY_ID),
                                 NULL));
    assert_fails(peer_run(client, LOAD(1, "add-elsewhere", PARAMS)), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_int_equal(list_kernels(client, "", ids, sizeof ids), hash);
    add_kernel("add-too", add);
    assert_int_not_equal(list_kernels(client, "add", ids, sizeof ids), hash);
    assert_string_equal(ids, "add-too saxpy ");
    assert_ok(peer_run(client, LOAD(1, "add-too", PARAMS)));
    peer_destroy(client);
}

static void a_catalog_comes_in_pages_past_an_entry_that_none_can_hold(void **state)
{
    (void)state;
    start(0);
    char summary[GBC_LEAST_MESSAGE_BYTES + 1] = "";
    memset(summary, 'x', sizeof summary - 1);
    const uint32_t count = gbc_offer_digest(&the.server->offer).kernel_count;
    assert_ok(gb_kernel_register(
        the.runtime,
        GB_DESC(
            gb_kernel_desc, .id = "long", .summary = summary,
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = add))),
        NULL));
    char last[GB_MAX_ID_LENGTH + 1] = "";
    uint32_t listed = 0;
    unsigned pages = 0;
    gbc_writer page = {0};
    for (gbc_catalog catalog = {.has_more = true}; catalog.has_more; pages++) {
        gbc_offer_write_page(&the.server->offer, 1, last, GBC_LEAST_MESSAGE_BYTES, &page);
        assert_in_range(page.size_bytes, 1, GBC_LEAST_MESSAGE_BYTES);
        assert_ok(gbc_catalog_read(page.bytes, page.size_bytes, &catalog));
        assert_true(catalog.entry_count > 0);
        for (gbc_catalog_entry entry; gbc_catalog_next(&catalog, &entry); listed++) {
            assert_true(strcmp(entry.id, last) > 0);
            snprintf(last, sizeof last, "%s", entry.id);
        }
    }
    gbc_writer_free(&page);
    assert_true(pages > 1);
    assert_int_equal(listed, count);
}

int run_catalog_cases(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_offered_kernels_are_listed_or_loaded),
        TEST(a_catalog_comes_in_pages_past_an_entry_that_none_can_hold),
    };
    return cmocka_run_group_tests_name("catalog", tests, NULL, NULL);
}
