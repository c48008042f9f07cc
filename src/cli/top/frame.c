/* Lays out a frame for people: the devices, the ledger's members, and the processes. */
#include "frame.h"

#include "name.h"

#include <inttypes.h>
#include <string.h>

enum {
    BAR_WIDTH = 10,
    MOST_PLAIN_CPU_PROCESSES = 10,
    SECTION_ROWS = 3 /* a blank, a heading and the titles */
};

#define UNKNOWN "?"

/* ---- Figures ---- */

static void add_figure(table *rows, double value, const char *unit)
{
    if (value >= 0) {
        table_add(rows, PLAIN, "%.0f%s", value, unit);
    } else {
        table_add(rows, FAINT, UNKNOWN);
    }
}

static void add_share(table *rows, double share)
{
    if (share >= 0) {
        table_add(rows, PLAIN, "%.1f%%", 100 * share);
    } else {
        table_add(rows, FAINT, UNKNOWN);
    }
}

/* Gives the unit in which it is from 1 to 1024, and how many bytes that is. */
static const char *unit_for(double size_bytes, double *unit_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (*unit_bytes = 1; size_bytes >= 1024 * *unit_bytes; *unit_bytes *= 1024) {
        unit++;
    }
    return units[unit];
}

static void add_size(table *rows, double size_bytes)
{
    double unit_bytes = 1;
    const char *unit = unit_for(size_bytes, &unit_bytes);
    if (size_bytes >= 0) {
        table_add(rows, PLAIN, "%.*f %s", unit_bytes > 1, size_bytes / unit_bytes, unit);
    } else {
        table_add(rows, FAINT, UNKNOWN);
    }
}

static void add_memory(table *rows, const gb_device_load *load)
{
    double unit_bytes = 1;
    const char *unit = unit_for((double)load->memory_bytes, &unit_bytes);
    char used[32] = UNKNOWN;
    if (load->used_memory_bytes >= 0) {
        snprintf(used, sizeof used, "%.1f", (double)load->used_memory_bytes / unit_bytes);
    }
    table_add(rows, PLAIN, "%s/%.1f %s", used, (double)load->memory_bytes / unit_bytes, unit);
}

static void add_bar(table *rows, const gb_device_load *load)
{
    static const char *const marks[][2] = {{".", "#"}, {"\u2591", "\u2588"}};
    char bar[CELL_BYTES] = "";
    char *end = bar;
    for (int i = 0; i < BAR_WIDTH && load->total >= 0; i++) {
        end = stpcpy(end, marks[name_has_unicode()][i + 0.5 <= load->total * BAR_WIDTH]);
    }
    table_add(rows, load->state == GB_LOAD_STATE_BUSY ? YELLOW : GREEN, "%s", bar);
}

static void add_history(table *rows, const double *history, int length)
{
    static const char *const marks[][8] = {
        {"_", ".", ":", "-", "=", "+", "*", "#"},
        {"\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"}};
    char line[CELL_BYTES] = "";
    char *end = line;
    for (int i = HISTORY_LENGTH - length; i < HISTORY_LENGTH; i++) {
        const double total = history[i];
        end = stpcpy(end, total >= 0 ? marks[name_has_unicode()][(int)(7 * total + 0.5)] : " ");
    }
    table_add(rows, PLAIN, "%s", line);
}

static void add_program(table *rows, const char *program)
{
    table_add(rows, *program != '\0' ? PLAIN : FAINT, "%s", *program != '\0' ? program : UNKNOWN);
}

/* ---- Sections ---- */

static void print_devices(const view *seen, page *sheet, size_t count)
{
    const int history_length = sheet->columns >= 110 ? HISTORY_LENGTH : 8;
    const column columns[] = {{"DEVICE", .need = 9},
                              {"NAME", .need = 2, .cut_width = 10},
                              {"HEALTH", .need = 6},
                              {"LOAD", .is_number = true, .need = 8},
                              {"", .steady_width = BAR_WIDTH, .need = 5},
                              {"HISTORY", .need = sheet->is_live},
                              {"MEMORY", .is_number = true, .need = 7},
                              {"TEMP", .is_number = true, .need = 4},
                              {"POWER", .is_number = true, .need = 3}};
    table rows = {.columns = columns, .column_count = COUNT(columns)};
    for (const device_view *each = seen->devices; each < seen->devices + count; each++) {
        table_add(&rows, PLAIN, "%s", each->info.selector);
        table_add(&rows, PLAIN, "%s", each->info.name);
        table_add(&rows, each->info.health == GB_HEALTH_GOOD ? PLAIN : RED, "%s",
                  gb_health_name(each->info.health));
        add_figure(&rows, 100 * each->load.total, "%");
        add_bar(&rows, &each->load);
        add_history(&rows, each->history, history_length);
        add_memory(&rows, &each->load);
        add_figure(&rows, each->load.temperature_celsius, " C");
        add_figure(&rows, each->load.power_watts, " W");
    }
    table_print(&rows, sheet);
}

static void print_members(const view *seen, page *sheet, size_t count)
{
    static const column columns[] = {{"DEVICE", .need = 6},
                                     {"PID", .is_number = true, .steady_width = 7, .need = 7},
                                     {"PROGRAM", .need = 3, .cut_width = 9},
                                     {"TENANT", .need = 9, .cut_width = 9},
                                     {"PRIORITY", .need = 2},
                                     {"WEIGHT", .is_number = true, .need = 1},
                                     {"SHARE", .is_number = true, .steady_width = 6, .need = 8},
                                     {"MEMORY", .is_number = true, .steady_width = 9, .need = 5},
                                     {"STATE", .steady_width = 7, .need = 4}};
    table rows = {.columns = columns, .column_count = COUNT(columns)};
    for (const member_view *each = seen->members; each < seen->members + count; each++) {
        const gb_ledger_entry *entry = &each->entry;
        const char *priority = priority_of(each);
        table_add(&rows, PLAIN, "%s", each->device != NULL ? each->device->info.selector : UNKNOWN);
        table_add(&rows, PLAIN, "%" PRIu64, entry->process_id);
        add_program(&rows, entry->program);
        table_add(&rows, PLAIN, "%s", entry->tenant);
        table_add(&rows, PLAIN, "%s", priority != NULL ? priority : "-");
        table_add(&rows, PLAIN, "%" PRIu32, entry->weight);
        add_share(&rows, each->share);
        add_size(&rows, (double)entry->memory_bytes);
        if (entry->running != 0) {
            table_add(&rows, GREEN, "running");
        } else {
            table_add(&rows, entry->is_waiting ? YELLOW : FAINT, "%s",
                      entry->is_waiting ? "waiting" : "idle");
        }
    }
    table_print(&rows, sheet);
}

static void print_processes(const view *seen, page *sheet, size_t count)
{
    static const column columns[] = {{"DEVICE", .need = 2},
                                     {"PID", .is_number = true, .steady_width = 7, .need = 5},
                                     {"SHARE", .is_number = true, .steady_width = 6, .need = 4},
                                     {"MEMORY", .is_number = true, .steady_width = 10, .need = 1},
                                     {"PROGRAM", .need = 3, .cut_width = 8}};
    table rows = {.columns = columns, .column_count = COUNT(columns)};
    for (const process_view *each = seen->processes; each < seen->processes + count; each++) {
        table_add(&rows, PLAIN, "%s", each->device->info.selector);
        table_add(&rows, PLAIN, "%" PRIu64, each->process.process_id);
        add_share(&rows, each->process.share);
        add_size(&rows, (double)each->process.memory_bytes);
        add_program(&rows, each->process.program);
    }
    table_print(&rows, sheet);
}

/* ---- The whole ---- */

/* As many of `count` as there are rows for. */
static size_t within(size_t count, int rows)
{
    return rows <= 0 ? 0 : count < (size_t)rows ? count : (size_t)rows;
}

typedef struct words {
    char text[256];
} words;

/* What a heading says when some of its rows are left out. */
static words part_of(size_t shown, size_t count, const char *noun)
{
    words said = {""};
    if (shown < count) {
        snprintf(said.text, sizeof said.text, " (%zu of %zu%s)", shown, count, noun);
    }
    return said;
}

static void print_ledger_section(const view *seen, page *sheet)
{
    /* It leaves the processes half of the room, if they need it and that is of any use. */
    const int room = sheet->rows - SECTION_ROWS;
    const int spare = room - SECTION_ROWS;
    const size_t shown = within(
        seen->member_count, spare < 2 ? room : spare - (int)within(seen->process_count, spare / 2));
    page_line(sheet, PLAIN, "%s", "");
    if (seen->member_count == 0) {
        page_line(sheet, seen->ledger_error[0] != '\0' ? RED : PLAIN, "Ledger %s: %s", seen->ledger,
                  seen->ledger_error[0] != '\0' ? seen->ledger_error
                                                : "no member has used a device");
        return;
    }
    page_line(sheet, PLAIN, "Ledger %s%s", seen->ledger,
              part_of(shown, seen->member_count, "").text);
    if (shown != 0) {
        print_members(seen, sheet, shown);
    }
}

static words devices_without_processes(const view *seen)
{
    words said = {""};
    for (const device_view *each = seen->devices; each < seen->devices + seen->device_count;
         each++) {
        const size_t length = strlen(said.text);
        if (!each->knows_processes && each->info.kind != GB_DEVICE_SOFTWARE) {
            snprintf(said.text + length, sizeof said.text - length, "%s%s",
                     length == 0 ? "; unknown on " : ", ", each->info.selector);
        }
    }
    return said;
}

static void print_process_section(const view *seen, page *sheet)
{
    size_t wanted = 0;
    for (size_t on_cpu = 0; wanted < seen->process_count; wanted++) {
        on_cpu += seen->processes[wanted].device->info.kind == GB_DEVICE_CPU;
        if (!sheet->is_live && on_cpu > MOST_PLAIN_CPU_PROCESSES) {
            break;
        }
    }
    const size_t shown = within(wanted, sheet->rows - SECTION_ROWS);
    page_line(sheet, PLAIN, "%s", "");
    page_line(sheet, PLAIN, "Processes%s%s%s", seen->process_count == 0 ? ": none seen" : "",
              part_of(shown, seen->process_count, "").text, devices_without_processes(seen).text);
    if (shown != 0) {
        print_processes(seen, sheet, shown);
    }
}

void frame_print(const view *seen, page *sheet)
{
    char clock[16] = "";
    struct tm local;
    if (localtime_r(&seen->calendar_time.tv_sec, &local) != NULL) {
        strftime(clock, sizeof clock, "%H:%M:%S", &local);
    }
    const size_t shown = within(seen->device_count, sheet->rows - 2);
    page_line(sheet, PLAIN, "gpubridge top  %s%s  every %g s%s", clock,
              part_of(shown, seen->device_count, " devices").text,
              (double)seen->interval_ns / SECOND_NS, sheet->is_live ? "  q quits" : "");
    print_devices(seen, sheet, shown);
    if (seen->ledger != NULL) {
        print_ledger_section(seen, sheet);
    }
    print_process_section(seen, sheet);
}
