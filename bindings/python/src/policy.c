/* Policies, as capsules. None changes once Python has it, so any call may read one without the GIL.
 */
#include "service.h"

static void destroy(PyObject *capsule)
{
    gb_policy_destroy(PyCapsule_GetPointer(capsule, GBPY_POLICY_CAPSULE));
}

static PyObject *adopt(gb_status status, gb_policy *policy)
{
    PyObject *capsule =
        status == GB_OK ? PyCapsule_New(policy, GBPY_POLICY_CAPSULE, destroy) : gbpy_raise(status);
    if (capsule == NULL) {
        gb_policy_destroy(policy);
    }
    return capsule;
}

static int to_policy(PyObject *capsule, void *policy)
{
    *(gb_policy **)policy = PyCapsule_GetPointer(capsule, GBPY_POLICY_CAPSULE);
    return *(gb_policy **)policy != NULL;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "y", &path)) {
        return NULL;
    }
    gb_policy *policy = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_policy_load(path, &policy));
    return adopt(status, policy);
}

/* From YAML and, optionally, a key and a value to set in it. */
static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *yaml = NULL;
    const char *key = NULL;
    const char *value = "";
    if (!PyArg_ParseTuple(args, "s|ss", &yaml, &key, &value)) {
        return NULL;
    }
    gb_policy *policy = NULL;
    gb_status status = gb_policy_parse(yaml, &policy);
    status = status == GB_OK && key != NULL ? gb_policy_set(policy, key, value) : status;
    return adopt(status, policy);
}

static gb_status write_yaml(void *policy, char *text, size_t capacity, size_t *length)
{
    return gb_policy_format(policy, text, capacity, length);
}

static PyObject *format(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    gb_policy *policy = NULL;
    return to_policy(capsule, &policy) ? gbpy_format(write_yaml, policy) : NULL;
}

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    gb_policy *policy = NULL;
    return to_policy(capsule, &policy) ? gbpy_none(gbpy_check(gb_policy_check(policy))) : NULL;
}

static PyObject *get_policy(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_policy *policy = NULL;
    const gb_status status = gb_runtime_get_policy(target->runtime, &policy);
    return adopt(status, policy);
}

typedef struct change {
    gb_policy *policy; /* or else */
    const char *path;
} change;

static gb_status put_in_force(const gbpy_target *target, void *data)
{
    const change *wanted = data;
    return wanted->policy != NULL ? gb_runtime_set_policy(target->runtime, wanted->policy)
                                  : gb_runtime_reload_policy(target->runtime, wanted->path);
}

static PyObject *set_policy(const gbpy_target *target, PyObject *args)
{
    change wanted = {0};
    return PyArg_ParseTuple(args, "O&", to_policy, &wanted.policy)
               ? gbpy_none(gbpy_call_blocking(target, put_in_force, &wanted, sizeof wanted, args))
               : NULL;
}

static PyObject *reload_policy(const gbpy_target *target, PyObject *args)
{
    change wanted = {0};
    return PyArg_ParseTuple(args, "|y", &wanted.path)
               ? gbpy_none(gbpy_call_blocking(target, put_in_force, &wanted, sizeof wanted, args))
               : NULL;
}

int gbpy_add_policy(PyObject *module)
{
    static PyMethodDef functions[] = {{"policy_load", load, METH_VARARGS, NULL},
                                      {"policy_parse", parse, METH_VARARGS, NULL},
                                      {"policy_format", format, METH_O, NULL},
                                      {"policy_check", check, METH_O, NULL},
                                      {0}};
    static gbpy_service services[] = {{"get_policy", .call = get_policy},
                                      {"set_policy", .call = set_policy},
                                      {"reload_policy", .call = reload_policy},
                                      {0}};
    return PyModule_AddFunctions(module, functions) < 0 ? -1 : gbpy_add_services(module, services);
}
