/* Finds and loads an NVRTC that suits the driver. */
#include "nvrtc_library.h"

#include <stdio.h>

/* Where the toolkit installs itself. It does not always tell the dynamic loader. */
#define TOOLKIT_FOLDER "/usr/local/cuda/lib64/"

#define WAYS_TO_GET_IT "the CUDA toolkit has it, as does Python's gpubridge[cuda]"

/* How many major versions past this plugin's toolkit are looked for without a driver to go by. */
enum { LATER_MAJORS = 2 };

static bool find_calls(gbi_nvrtc *nvrtc, const gb_host *host, void *library)
{
    bool complete = true;
#define FIND(name)                                                                                 \
    nvrtc->name = (__typeof__(nvrtc->name))host->library_symbol(library, "nvrtc" #name);           \
    complete = complete && nvrtc->name != NULL;
    GBI_NVRTC_CALLS(FIND)
#undef FIND
    return complete;
}

static bool load_from(gbi_nvrtc *nvrtc, const gb_host *host, const char *folder, int major)
{
    char path[96];
    void *library = NULL;
    snprintf(path, sizeof path, "%slibnvrtc.so.%d", folder, major);
    if (host->library_open(path, &library) != GB_OK || !find_calls(nvrtc, host, library) ||
        nvrtc->Version(&nvrtc->major, &nvrtc->minor) != NVRTC_SUCCESS) {
        return false;
    }
    host->log(host, GB_LOG_INFO, "compiling with NVRTC %d.%d (%s)", nvrtc->major, nvrtc->minor,
              path);
    /* NVRTC opens this by name alone, and knows neither `folder` nor the library's own search path.
     * It then finds the copy that is already loaded. If there is none, it says so in its log. */
    snprintf(path, sizeof path, "%slibnvrtc-builtins.so.%d.%d", folder, nvrtc->major, nvrtc->minor);
    host->library_open(path, &library);
    return true;
}

static bool load_major(gbi_nvrtc *nvrtc, const gb_host *host, int major)
{
    nvrtc->host = host;
    nvrtc->loaded =
        load_from(nvrtc, host, "", major) || load_from(nvrtc, host, TOOLKIT_FOLDER, major);
    return nvrtc->loaded;
}

gb_status gbi_nvrtc_load_oldest(gbi_nvrtc *nvrtc, const gb_host *host)
{
    for (int major = GBI_CUDA_OLDEST_MAJOR; major <= CUDA_VERSION / 1000 + LATER_MAJORS; major++) {
        if (load_major(nvrtc, host, major)) {
            return GB_OK;
        }
    }
    return host->fail(GB_ERROR_UNSUPPORTED,
                      "making PTX needs NVRTC, and no libnvrtc.so.%d or newer is on the library "
                      "path or in " TOOLKIT_FOLDER "; " WAYS_TO_GET_IT,
                      GBI_CUDA_OLDEST_MAJOR);
}

gb_status gbi_nvrtc_load(gbi_nvrtc *nvrtc, const gbi_cuda_driver *cuda)
{
    const gb_host *host = cuda->host;
    /* A driver loads cubins from toolkits of its own major version or older, and no newer. */
    const int newest = cuda->version / 1000;
    host->lock(nvrtc->lock);
    for (int major = newest; !nvrtc->loaded && major >= GBI_CUDA_OLDEST_MAJOR; major--) {
        load_major(nvrtc, host, major);
    }
    const bool loaded = nvrtc->loaded;
    host->unlock(nvrtc->lock);
    if (!loaded) {
        return host->fail(GB_ERROR_UNSUPPORTED,
                          "CUDA C needs NVRTC, and no libnvrtc.so.%d or older is on the library "
                          "path or in " TOOLKIT_FOLDER
                          "; install it, or give the kernel as PTX (" WAYS_TO_GET_IT ")",
                          newest);
    }
    return GB_OK;
}
