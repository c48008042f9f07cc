/* Explains a launch, with the arguments and options that a call of the kernel would take. */
#include "launch.h"
#include "service.h"

#define STEP(member) GBPY_FIELD(gb_step_info, member)
static const gbpy_field step_fields[] = {STEP(kernel), STEP(device), STEP(reason), {0}};

#define VERDICT(member) GBPY_FIELD(gb_verdict_info, member)
static const gbpy_field verdict_fields[] = {
    VERDICT(device),   VERDICT(verdict), VERDICT(reason), VERDICT(basis),     VERDICT(is_ready),
    VERDICT(queue_ns), VERDICT(copy_ns), VERDICT(run_ns), VERDICT(finish_ns), {0}};

typedef struct question {
    gb_kernel *kernel;
    gbpy_options options;
    gbpy_arguments arguments;
    gb_explanation *answer;
} question;

/* It stands in for a submission, so that arrays are lent as they would be. */
static gb_status ask(void *context, const gb_launch_desc *desc, gb_event **Py_UNUSED(event))
{
    question *asked = context;
    const gbpy_arguments *arguments = &asked->arguments;
    return asked->options.split.struct_size != 0
               ? gb_launch_split_explain(asked->kernel, desc, &asked->options.split,
                                         arguments->args, arguments->count, &asked->answer)
               : gb_launch_explain(asked->kernel, desc, arguments->args, arguments->count,
                                   &asked->answer);
}

static PyObject *describe_step(const gb_explanation *explanation, size_t index)
{
    gb_step_info step = {.struct_size = sizeof step};
    if (gbpy_check(gb_explanation_get_step(explanation, index, &step)) < 0) {
        return NULL;
    }
    PyObject *verdicts = PyList_New(0);
    for (size_t i = 0; verdicts != NULL && i < step.verdict_count; i++) {
        gb_verdict_info info = {.struct_size = sizeof info};
        const gb_status status = gb_explanation_get_verdict(explanation, index, i, &info);
        gbpy_append(&verdicts, gbpy_record_after(status, &info, verdict_fields));
    }
    return verdicts != NULL ? Py_BuildValue("(NN)", gbpy_record(&step, step_fields), verdicts)
                            : NULL;
}

static gb_status write_text(void *explanation, char *text, size_t capacity, size_t *length)
{
    return gb_explanation_format(explanation, text, capacity, length);
}

/* Its steps, its exception or None, and its text. */
static PyObject *describe(gb_explanation *explanation)
{
    PyObject *steps = PyList_New(0);
    for (size_t i = 0; steps != NULL && i < gb_explanation_step_count(explanation); i++) {
        gbpy_append(&steps, describe_step(explanation, i));
    }
    if (steps == NULL) {
        return NULL;
    }
    const gb_status status = gb_explanation_status(explanation);
    PyObject *error =
        status == GB_OK ? Py_NewRef(Py_None) : gbpy_exception(status, gb_last_error());
    PyObject *text = error != NULL ? gbpy_format(write_text, explanation) : NULL;
    return Py_BuildValue("(NNN)", steps, error, text);
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *args)
{
    gbpy_kernel *kernel = NULL;
    PyObject *values = NULL;
    PyObject *kwargs = NULL;
    if (!PyArg_ParseTuple(args, "O!O!O!", gbpy_kernel_type, &kernel, &PyTuple_Type, &values,
                          &PyDict_Type, &kwargs) ||
        gbpy_enter(&kernel->base) < 0) {
        return NULL;
    }
    question asked = {.kernel = kernel->base.handle};
    PyObject *none = NULL;
    if (gbpy_options_read(&asked.options, kwargs) >= 0) {
        if (gbpy_arguments_bind(&asked.arguments, kernel, values, kwargs, NULL) == 0) {
            none = gbpy_submit(kernel->base.runtime, &asked.arguments, &asked.options.desc, ask,
                               &asked, true);
        }
        gbpy_arguments_finish(&asked.arguments);
    }
    gbpy_options_finish(&asked.options);
    PyObject *result = none != NULL ? describe(asked.answer) : NULL;
    Py_XDECREF(none);
    gb_explanation_destroy(asked.answer);
    gbpy_leave(&kernel->base);
    return result;
}

int gbpy_add_explain(PyObject *module)
{
    static PyMethodDef functions[] = {{"explain", explain, METH_VARARGS, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
