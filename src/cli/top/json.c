/* Writes a frame as one line of JSON. docs/command.md has the fields. */
#include "frame.h"

#include "name.h"

#include <inttypes.h>

static void put_name(FILE *out, const char *before, const char *name)
{
    fputs(before, out);
    name_print_json(out, name);
}

static void put_figure(FILE *out, const char *key, double value, int decimals)
{
    if (value >= 0) {
        fprintf(out, ",\"%s\":%.*f", key, decimals, value);
    } else {
        fprintf(out, ",\"%s\":null", key);
    }
}

static void put_flag(FILE *out, const char *key, bool value)
{
    fprintf(out, ",\"%s\":%s", key, value ? "true" : "false");
}

static void put_processes(FILE *out, const view *seen, const device_view *device)
{
    const char *comma = "";
    fputc('[', out);
    for (size_t i = 0; i < seen->process_count; i++) {
        const gb_device_process *process = &seen->processes[i].process;
        if (seen->processes[i].device == device) {
            fprintf(out, "%s{\"process_id\":%" PRIu64, comma, process->process_id);
            put_name(out, ",\"program\":", process->program);
            put_figure(out, "share", process->share, 4);
            put_figure(out, "memory_bytes", (double)process->memory_bytes, 0);
            fputc('}', out);
            comma = ",";
        }
    }
    fputc(']', out);
}

static void put_device(FILE *out, const view *seen, const device_view *device)
{
    const gb_device_load *load = &device->load;
    put_name(out, "{\"selector\":", device->info.selector);
    put_name(out, ",\"name\":", device->info.name);
    put_name(out, ",\"health\":", gb_health_name(device->info.health));
    put_name(out, ",\"state\":", gb_load_state_name(load->state));
    put_name(out, ",\"source\":", load->source);
    put_figure(out, "load", load->total, 4);
    put_figure(out, "used_memory_bytes", (double)load->used_memory_bytes, 0);
    put_figure(out, "memory_bytes", (double)load->memory_bytes, 0);
    put_figure(out, "temperature_celsius", load->temperature_celsius, 1);
    put_figure(out, "power_watts", load->power_watts, 1);
    fputs(",\"processes\":", out);
    if (device->knows_processes) {
        put_processes(out, seen, device);
    } else {
        fputs("null", out);
    }
    fputc('}', out);
}

static void put_member(FILE *out, const member_view *member)
{
    const gb_ledger_entry *entry = &member->entry;
    fprintf(out, "{\"member\":%" PRIu32 ",\"process_id\":%" PRIu64, entry->member,
            entry->process_id);
    put_name(out, ",\"program\":", entry->program);
    put_name(out, ",\"tenant\":", entry->tenant);
    put_name(out, ",\"device\":", member->device != NULL ? member->device->info.selector : NULL);
    put_name(out, ",\"priority\":", priority_of(member));
    put_figure(out, "share", member->share, 4);
    fprintf(out,
            ",\"weight\":%" PRIu32 ",\"device_ns\":%" PRIu64 ",\"memory_bytes\":%" PRIu64
            ",\"running\":%" PRIu32,
            entry->weight, entry->device_ns, entry->memory_bytes, entry->running);
    put_flag(out, "is_waiting", entry->is_waiting);
    fputc('}', out);
}

static void put_ledger(FILE *out, const view *seen)
{
    put_name(out, "{\"name\":", seen->ledger);
    put_name(out, ",\"error\":", seen->ledger_error);
    fputs(",\"entries\":[", out);
    for (size_t i = 0; i < seen->member_count; i++) {
        fputs(i > 0 ? "," : "", out);
        put_member(out, &seen->members[i]);
    }
    fputs("]}", out);
}

void frame_print_json(const view *seen, FILE *out)
{
    fprintf(out, "{\"time\":%lld.%03ld,\"devices\":[", (long long)seen->calendar_time.tv_sec,
            seen->calendar_time.tv_nsec / 1000000);
    for (size_t i = 0; i < seen->device_count; i++) {
        fputs(i > 0 ? "," : "", out);
        put_device(out, seen, &seen->devices[i]);
    }
    fputs("],\"ledger\":", out);
    if (seen->ledger != NULL) {
        put_ledger(out, seen);
    } else {
        fputs("null", out);
    }
    fputs("}\n", out);
}
