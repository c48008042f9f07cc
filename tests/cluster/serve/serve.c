/* A worker's side of remote launches, met with messages that no real client would send. */
#include "cluster/serve/fixture.h"

int main(void)
{
    test_without_huge_pages();
    gbc_monitor_init(&the.gate);
    server_start(&server, "");
    int failures = run_running_cases();
    failures += run_catalog_cases();
    failures += run_client_cases();
    failures += run_session_cases();
    server_remove(&server);
    return failures;
}
