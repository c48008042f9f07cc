/* Names addresses from the symbol tables in the modules' files. `dladdr` knows no static function,
 * and would wait for ever behind a thread that is stuck in `dlopen`. */
#include "base/stacks/symbols.h"

#include "base/facts.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_TABLE_BYTES (64 * GBI_MIB)
#define OWN_PROGRAM "/proc/self/exe"

enum { MAX_SEGMENTS = 32 };

typedef struct module {
    gbi_link link;
    uintptr_t bias;
    uintptr_t begin; /* these two: of the segment with the code */
    uintptr_t end;
    size_t segment_count;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    ElfW(Sym) * symbols;
    size_t symbol_count;
    char *names;
    size_t name_bytes;
    char path[PATH_MAX];
} module;

/* `user` is a module whose `begin` is the address. */
static int describe_if_holder(struct dl_phdr_info *info, size_t size_bytes, void *user)
{
    (void)size_bytes;
    module *self = user;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        const uintptr_t begin = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && self->begin - begin < segment->p_memsz) {
            self->bias = info->dlpi_addr;
            self->begin = begin;
            self->end = begin + segment->p_memsz;
            self->segment_count = gbi_min(info->dlpi_phnum, MAX_SEGMENTS);
            memcpy(self->segments, info->dlpi_phdr, self->segment_count * sizeof *segment);
            snprintf(self->path, sizeof self->path, "%s", info->dlpi_name);
            return 1;
        }
    }
    return 0;
}

/* Followed by a 0, for the caller to free; or NULL. */
static void *read_part(int fd, uint64_t offset_bytes, uint64_t size_bytes)
{
    char *part = size_bytes <= MAX_TABLE_BYTES ? calloc(1, size_bytes + 1) : NULL;
    if (part != NULL && pread(fd, part, size_bytes, (off_t)offset_bytes) != (ssize_t)size_bytes) {
        free(part);
        return NULL;
    }
    return part;
}

/* A file that has been replaced since it was loaded would give wrong names. */
static bool is_as_loaded(const module *self, int fd, const ElfW(Ehdr) * header)
{
    const size_t size_bytes = self->segment_count * sizeof *self->segments;
    void *segments = read_part(fd, header->e_phoff, size_bytes);
    const bool is_same = segments != NULL && memcmp(segments, self->segments, size_bytes) == 0;
    free(segments);
    return is_same;
}

static void read_symbols(module *self, int fd)
{
    ElfW(Ehdr) header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || !is_as_loaded(self, fd, &header)) {
        return;
    }
    ElfW(Shdr) *sections = read_part(fd, header.e_shoff, header.e_shnum * sizeof *sections);
    const ElfW(Shdr) *table = NULL;
    for (size_t i = 0; sections != NULL && i < header.e_shnum; i++) {
        if (sections[i].sh_type == SHT_SYMTAB ||
            (sections[i].sh_type == SHT_DYNSYM && table == NULL)) {
            table = &sections[i];
        }
    }
    if (table != NULL && table->sh_link < header.e_shnum) {
        const ElfW(Shdr) *names = &sections[table->sh_link];
        self->symbols = read_part(fd, table->sh_offset, table->sh_size);
        self->symbol_count = self->symbols != NULL ? table->sh_size / sizeof *self->symbols : 0;
        self->names = read_part(fd, names->sh_offset, names->sh_size);
        self->name_bytes = self->names != NULL ? names->sh_size : 0;
    }
    free(sections);
}

static module *find_module(gbi_list *modules, uintptr_t address)
{
    GBI_LIST_EACH (link, modules) {
        module *known = GBI_CONTAINER(link, module, link);
        if (address >= known->begin && address < known->end) {
            return known;
        }
    }
    module *added = calloc(1, sizeof *added);
    if (added == NULL) {
        return NULL;
    }
    added->begin = address;
    if (dl_iterate_phdr(describe_if_holder, added) == 0) {
        free(added);
        return NULL;
    }
    const bool is_program = added->path[0] == '\0';
    const int fd = open(is_program ? OWN_PROGRAM : added->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        read_symbols(added, fd);
        close(fd);
    }
    if (is_program) {
        gbi_fact_link(added->path, sizeof added->path, OWN_PROGRAM);
    }
    gbi_list_append(modules, &added->link);
    return added;
}

/* Of several names for one function, the shortest is the one that people know. */
static const char *function_at(const module *self, uintptr_t offset)
{
    const char *best = NULL;
    for (size_t i = 0; i < self->symbol_count; i++) {
        const ElfW(Sym) *symbol = &self->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            offset - symbol->st_value < symbol->st_size && symbol->st_name < self->name_bytes &&
            (best == NULL || strlen(self->names + symbol->st_name) < strlen(best))) {
            best = self->names + symbol->st_name;
        }
    }
    return best != NULL ? best : "";
}

gbi_location gbi_locate(gbi_list *modules, uintptr_t address)
{
    const module *holder = find_module(modules, address);
    if (holder == NULL) {
        return (gbi_location){"", address, ""};
    }
    const uintptr_t offset = address - holder->bias;
    return (gbi_location){holder->path, offset, function_at(holder, offset)};
}

void gbi_modules_finish(gbi_list *modules)
{
    for (gbi_link *link; (link = gbi_list_pop(modules)) != NULL;) {
        module *gone = GBI_CONTAINER(link, module, link);
        free(gone->symbols);
        free(gone->names);
        free(gone);
    }
}
