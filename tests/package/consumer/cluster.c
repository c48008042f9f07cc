/* Prints the library's version, and 42 if the cluster library refuses a connection to nowhere. */
#include <gpubridge/cluster.h>
#include <gpubridge/gpubridge.h>

#include <stdio.h>

int main(void)
{
    const gb_cluster_desc no_url = {.struct_size = sizeof no_url};
    gb_cluster *cluster = NULL;
    const gb_status status = gb_cluster_connect(&no_url, &cluster);
    printf("%s %d\n", gb_version(), status == GB_ERROR_INVALID_ARGUMENT ? 42 : 0);
    return 0;
}
