/* Snapshots of metrics, as capsules, and the runtime's reports in words. */
#include "service.h"

#define METRICS_CAPSULE "gb_metrics"

static void destroy(PyObject *capsule)
{
    gb_metrics_destroy(PyCapsule_GetPointer(capsule, METRICS_CAPSULE));
}

static PyObject *collect(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_metrics *metrics = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_metrics_collect(target->runtime, &metrics));
    PyObject *capsule =
        status == GB_OK ? PyCapsule_New(metrics, METRICS_CAPSULE, destroy) : gbpy_raise(status);
    if (capsule == NULL) {
        gb_metrics_destroy(metrics);
    }
    return capsule;
}

static PyObject *describe(const gb_metric *metric)
{
    PyObject *labels = PyList_New(0);
    for (size_t i = 0; labels != NULL && i < metric->label_count; i++) {
        gbpy_append(&labels,
                    Py_BuildValue("(ss)", metric->labels[i].name, metric->labels[i].value));
    }
    PyObject *buckets = labels != NULL ? PyList_New(0) : NULL;
    for (size_t i = 0; buckets != NULL && i < metric->bucket_count; i++) {
        gbpy_append(&buckets, Py_BuildValue("(dK)", metric->buckets[i].upper_bound,
                                            (unsigned long long)metric->buckets[i].count));
    }
    return Py_BuildValue("(sisNdN)", metric->name, (int)metric->type, metric->help, labels,
                         metric->value, buckets);
}

static PyObject *list_series(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const gb_metrics *metrics = PyCapsule_GetPointer(capsule, METRICS_CAPSULE);
    PyObject *series = metrics != NULL ? PyList_New(0) : NULL;
    for (size_t i = 0; series != NULL && i < gb_metrics_count(metrics); i++) {
        gb_metric metric = {.struct_size = sizeof metric};
        const gb_status status = gb_metrics_get(metrics, i, &metric);
        gbpy_append(&series, status == GB_OK ? describe(&metric) : gbpy_raise(status));
    }
    return series;
}

static PyObject *add_up(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule = NULL;
    PyObject *wanted = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(args, "OsO!", &capsule, &name, &PyDict_Type, &wanted)) {
        return NULL;
    }
    const gb_metrics *metrics = PyCapsule_GetPointer(capsule, METRICS_CAPSULE);
    if (metrics == NULL) {
        return NULL;
    }
    gb_metric_label *labels = calloc((size_t)PyDict_Size(wanted) + 1, sizeof *labels);
    if (labels == NULL) {
        return PyErr_NoMemory();
    }
    size_t count = 0;
    bool is_good = true;
    PyObject *key = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t at = 0; is_good && PyDict_Next(wanted, &at, &key, &value); count++) {
        labels[count].name = gbpy_utf8(key, "a label");
        labels[count].value = labels[count].name != NULL ? gbpy_utf8(value, "a label") : NULL;
        is_good = labels[count].value != NULL;
    }
    double sum = 0;
    is_good = is_good && gbpy_check(gb_metrics_sum(metrics, name, labels, count, &sum)) == 0;
    free(labels);
    return is_good ? PyFloat_FromDouble(sum) : NULL;
}

static PyObject *get_text(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    gb_metrics *metrics = PyCapsule_GetPointer(capsule, METRICS_CAPSULE);
    const char *text = NULL;
    return metrics != NULL && gbpy_check(gb_metrics_get_text(metrics, &text, NULL)) == 0
               ? gbpy_text(text)
               : NULL;
}

static gb_status write_monitor(void *runtime, char *text, size_t capacity, size_t *length)
{
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_monitor_format(runtime, text, capacity, length));
    return status;
}

static PyObject *monitor_report(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    return gbpy_format(write_monitor, target->runtime);
}

static PyObject *stall_report(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_stall_report *report = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_stall_report_create(target->runtime, 0, &report));
    PyObject *text = status == GB_OK ? gbpy_text(report->text) : gbpy_raise(status);
    gb_stall_report_free(report);
    return text;
}

int gbpy_add_metrics(PyObject *module)
{
    static PyMethodDef functions[] = {{"metrics_series", list_series, METH_O, NULL},
                                      {"metrics_sum", add_up, METH_VARARGS, NULL},
                                      {"metrics_text", get_text, METH_O, NULL},
                                      {0}};
    static gbpy_service services[] = {{"metrics_collect", .call = collect},
                                      {"monitor_report", .call = monitor_report},
                                      {"stall_report", .call = stall_report},
                                      {0}};
    if (PyModule_AddStringConstant(module, "METRICS_CONTENT_TYPE", GB_METRICS_CONTENT_TYPE) < 0 ||
        PyModule_AddFunctions(module, functions) < 0) {
        return -1;
    }
    return gbpy_add_services(module, services);
}
