/* Checks a module's entry point, needs, variables and local size. */
#include "module.h"

#include "reflect.h"

#include <inttypes.h>
#include <string.h>

typedef struct inspection {
    const gbi_vk_device *device;
    const gb_host *host;
    const gb_backend_source *source;
    gbi_vk_index index;
    const uint32_t *entry; /* its OpEntryPoint */
    gbi_vk_shape *shape;
    bool is_specialized; /* its requests have been frozen away, and its arguments have passed */
} inspection;

/* NULL if there is none. glslang 15 imports an extension's instructions without declaring it. */
static const char *extension_named_by(const uint32_t *at)
{
    if (gbi_vk_opcode(at) == SpvOpExtInstImport && strncmp((const char *)&at[2], "SPV_", 4) == 0) {
        return (const char *)&at[2];
    }
    return gbi_vk_opcode(at) == SpvOpExtension ? (const char *)&at[1] : NULL;
}

/* Runs before the module is indexed, which understands only what this lets through. */
static gb_status check_needs(const inspection *self, gbi_vk_spirv spirv)
{
    const char *id = self->source->id;
    for (const uint32_t *at = spirv.words + GBI_VK_HEADER_WORDS;
         at < spirv.words + spirv.word_count; at = gbi_vk_next(at)) {
        const SpvOp opcode = gbi_vk_opcode(at);
        if (opcode == SpvOpCapability && !gbi_vk_has_capability(self->device, at[1])) {
            char name[80];
            gbi_vk_name_capability(at, name, sizeof name);
            return GBI_VK_FAIL(self->host, GB_ERROR_UNSUPPORTED,
                               "%s needs the SPIR-V capability %s, which is not available on %s",
                               id, name, self->device->desc.name);
        }
        const char *extension = extension_named_by(at);
        if (extension != NULL && !gbi_vk_has_spirv_extension(self->device, extension)) {
            return GBI_VK_FAIL(self->host, GB_ERROR_UNSUPPORTED,
                               "%s needs the extension %s, which is not available on %s", id,
                               extension, self->device->desc.name);
        }
        if (opcode == SpvOpDecorationGroup) {
            return GBI_VK_FAIL(self->host, GB_ERROR_UNSUPPORTED,
                               "%s has decoration groups, which are deprecated; remove them with "
                               "spirv-opt --flatten-decorations",
                               id);
        }
    }
    return GB_OK;
}

static gb_status find_entry(inspection *self)
{
    const char *name = gbi_vk_entry_point(self->source);
    for (const uint32_t *at = self->index.begin; at < self->index.end; at = gbi_vk_next(at)) {
        if (gbi_vk_opcode(at) == SpvOpEntryPoint && at[1] == SpvExecutionModelGLCompute &&
            strcmp((const char *)&at[3], name) == 0) {
            self->entry = at;
            return GB_OK;
        }
    }
    return GBI_VK_FAIL(self->host, GB_ERROR_COMPILE,
                       "%s has no compute entry point named `%s`; set the variant's `entry`",
                       self->source->id, name);
}

/* Before SPIR-V 1.4 an entry point does not list what it uses, so every variable counts. */
static bool entry_uses(const inspection *self, uint32_t variable)
{
    const uint32_t *entry = self->entry;
    const size_t name_words = strlen((const char *)&entry[3]) / sizeof(uint32_t) + 1;
    for (const uint32_t *used = entry + 3 + name_words; used < gbi_vk_next(entry); used++) {
        if (*used == variable) {
            return true;
        }
    }
    return self->index.version < GBI_VK_SPIRV_1_4;
}

static gb_status refuse_descriptor(const inspection *self, uint32_t variable, uint32_t type)
{
    const char *name = self->index.ids[variable].name;
    if (name == NULL || name[0] == '\0') {
        name = self->index.ids[type].name;
    }
    return GBI_VK_FAIL(self->host, GB_ERROR_COMPILE,
                       "%s declares a descriptor binding (%s), and nothing would be bound there; "
                       "take each buffer as a buffer_reference in the push constants",
                       self->source->id, name != NULL ? name : "unnamed");
}

static gb_status check_variables(inspection *self)
{
    uint64_t shared_bytes = 0;
    for (const uint32_t *at = self->index.begin; at < self->index.end; at = gbi_vk_next(at)) {
        if (gbi_vk_opcode(at) != SpvOpVariable || !entry_uses(self, at[2])) {
            continue;
        }
        const uint32_t type_id = gbi_vk_pointee(&self->index, at[1]);
        const gbi_vk_id *type = &self->index.ids[type_id];
        switch (at[3]) {
        case SpvStorageClassUniformConstant:
        case SpvStorageClassUniform:
        case SpvStorageClassStorageBuffer:
            return refuse_descriptor(self, at[2], type_id);
        case SpvStorageClassPushConstant:
            if (!self->is_specialized) {
                GBI_VK_TRY(gbi_vk_check_arguments(self->host, self->source,
                                                  gbi_vk_address_count(&self->shape->requests),
                                                  &self->index, type_id));
            }
            break;
        case SpvStorageClassWorkgroup:
            shared_bytes += type->specialized ? 0 : type->size_bytes;
            break;
        default:
            break;
        }
    }
    const gb_backend_device_desc *desc = &self->device->desc;
    if (shared_bytes > desc->local_memory_bytes) {
        return GBI_VK_FAIL(self->host, GB_ERROR_UNSUPPORTED,
                           "%s needs %" PRIu64 " bytes of shared memory, and %s has %" PRIu32,
                           self->source->id, shared_bytes, desc->name, desc->local_memory_bytes);
    }
    self->shape->fixed_shared_bytes = (uint32_t)shared_bytes;
    return GB_OK;
}

static gb_status check_constants(inspection *self)
{
    const gbi_vk_id *ids = self->index.ids;
    for (const uint32_t *at = self->index.begin; at < self->index.end; at = gbi_vk_next(at)) {
        if (gbi_vk_opcode(at) == SpvOpTypeArray && ids[at[1]].specialized) {
            self->shape->has_specialized_arrays = true;
        }
        if (!gbi_vk_is_specializable(&self->index, at) ||
            ids[at[2]].spec_id >= GBI_VK_CONSTANT_COUNT) {
            continue;
        }
        if (!gbi_vk_is_word(&ids[at[1]])) {
            return GBI_VK_FAIL(self->host, GB_ERROR_COMPILE,
                               "%s: specialization constant %" PRIu32 " is not a 32-bit integer. 0 "
                               "to 2 are the local size and 3 the bytes of local arguments; number "
                               "your own from 4",
                               self->source->id, ids[at[2]].spec_id);
        }
        if (ids[at[2]].spec_id == GBI_VK_LOCAL_BYTES_ID) {
            self->shape->takes_local_bytes = true;
        }
    }
    return GB_OK;
}

static gb_status refuse_local_size(const inspection *self, unsigned d)
{
    return GBI_VK_FAIL(self->host, GB_ERROR_COMPILE,
                       "%s: the local size in %c must be a number above 0, or specialization "
                       "constant %u (local_size_%c_id = %u)",
                       self->source->id, "xyz"[d], d, "xyz"[d], d);
}

static gb_status read_local_constants(inspection *self, const uint32_t constants[3])
{
    for (unsigned d = 0; d < 3; d++) {
        const gbi_vk_id *constant = &self->index.ids[constants[d]];
        const uint32_t *instruction = constant->instruction;
        const SpvOp opcode = instruction != NULL ? gbi_vk_opcode(instruction) : SpvOpUndef;
        const bool is_number =
            opcode == SpvOpConstant || (opcode == SpvOpSpecConstant && !constant->has_spec_id);
        if (is_number && instruction[3] != 0) {
            self->shape->local[d] = instruction[3];
        } else if (opcode != SpvOpSpecConstant || !constant->has_spec_id ||
                   constant->spec_id != d) {
            return refuse_local_size(self, d);
        }
    }
    return GB_OK;
}

/* A constant marked as WorkgroupSize overrides the entry point's execution mode. */
static gb_status read_local_size(inspection *self)
{
    const uint32_t *mode = NULL;
    for (const uint32_t *at = self->index.begin; at < self->index.end; at = gbi_vk_next(at)) {
        const SpvOp opcode = gbi_vk_opcode(at);
        if (opcode == SpvOpDecorate && at[2] == SpvDecorationBuiltIn &&
            at[3] == SpvBuiltInWorkgroupSize) {
            const uint32_t *vector = self->index.ids[at[1]].instruction;
            const bool has_parts = vector != NULL && gbi_vk_length(vector) == 6 &&
                                   gbi_vk_opcode(vector) != SpvOpSpecConstantOp;
            return has_parts ? read_local_constants(self, &vector[3]) : refuse_local_size(self, 0);
        }
        if ((opcode == SpvOpExecutionMode || opcode == SpvOpExecutionModeId) &&
            at[1] == self->entry[2] &&
            (at[2] == SpvExecutionModeLocalSize || at[2] == SpvExecutionModeLocalSizeId)) {
            mode = at;
        }
    }
    if (mode != NULL && mode[2] == SpvExecutionModeLocalSizeId) {
        return read_local_constants(self, &mode[3]);
    }
    for (unsigned d = 0; d < 3; d++) {
        if (mode == NULL || mode[3 + d] == 0) {
            return refuse_local_size(self, d);
        }
        self->shape->local[d] = mode[3 + d];
    }
    return GB_OK;
}

static gb_status inspect_index(inspection *self)
{
    GBI_VK_TRY(find_entry(self));
    GBI_VK_TRY(gbi_vk_read_requests(self->host, self->source->id, &self->index, self->entry[2],
                                    &self->shape->requests));
    GBI_VK_TRY(check_variables(self));
    GBI_VK_TRY(check_constants(self));
    return read_local_size(self);
}

static gb_status inspect(const gbi_vk_device *device, const gb_backend_source *source,
                         gbi_vk_spirv spirv, bool is_specialized, gbi_vk_shape *shape)
{
    const gb_host *host = device->host;
    /* The validator lets through the other byte order and any schema, which drivers do not. */
    if (spirv.words[0] != SpvMagicNumber) {
        return GBI_VK_FAIL(host, GB_ERROR_COMPILE,
                           "%s is not valid SPIR-V: it starts with 0x%08" PRIx32
                           ", where the magic number 0x%08x belongs",
                           source->id, spirv.words[0], SpvMagicNumber);
    }
    GBI_VK_TRY(gbi_vk_validate(host, source->id, device->has_vulkan13, spirv));
    if (spirv.words[GBI_VK_SCHEMA_WORD] != 0) {
        return GBI_VK_FAIL(host, GB_ERROR_COMPILE, "%s is not valid SPIR-V: its schema is not 0",
                           source->id);
    }

    *shape = (gbi_vk_shape){0};
    inspection self = {.device = device,
                       .host = host,
                       .source = source,
                       .shape = shape,
                       .is_specialized = is_specialized};
    GBI_VK_TRY(check_needs(&self, spirv));
    GBI_VK_TRY(gbi_vk_index_module(host, spirv, &self.index));
    const gb_status status = inspect_index(&self);
    host->free(self.index.ids);
    return status;
}

gb_status gbi_vk_inspect(const gbi_vk_device *device, const gb_backend_source *source,
                         gbi_vk_spirv spirv, gbi_vk_shape *shape)
{
    return inspect(device, source, spirv, false, shape);
}

gb_status gbi_vk_inspect_specialized(const gbi_vk_device *device, const gb_backend_source *source,
                                     gbi_vk_spirv spirv, const uint32_t *constants,
                                     uint32_t constant_count)
{
    const gb_host *host = device->host;
    gbi_vk_spirv specialized = {0};
    GBI_VK_TRY(gbi_vk_specialize(host, source->id, spirv, constants, constant_count, &specialized));
    gbi_vk_shape shape;
    const gb_status status = inspect(device, source, specialized, true, &shape);
    host->free(specialized.words);
    if (status == GB_OK || status == GB_ERROR_OUT_OF_MEMORY) {
        return status;
    }
    return host->fail(status,
                      "with a local size of %" PRIu32 " x %" PRIu32 " x %" PRIu32 " and %" PRIu32
                      " bytes of local arguments, %s",
                      constants[0], constants[1], constants[2], constants[GBI_VK_LOCAL_BYTES_ID],
                      host->last_error());
}
