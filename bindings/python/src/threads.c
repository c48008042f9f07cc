/* What the extension knows of its process: forks, the interpreter's exit, and foreign threads. */
#include "binding.h"

#include <pthread.h>
#include <sched.h>

unsigned gbpy_generation;
atomic_bool gbpy_is_exiting;
_Thread_local gbpy_thread gbpy_this_thread;

/* Threads on their way to the GIL. Each counts itself before it reads gbpy_is_exiting, and the exit
 * sets that before it reads this, so none arrives in an interpreter that is gone. */
static atomic_uint arriving;

bool gbpy_callback_begin(PyGILState_STATE *state)
{
    arriving++;
    const bool may_run = !gbpy_is_exiting;
    if (may_run) {
        *state = PyGILState_Ensure();
        gbpy_this_thread.depth++;
    }
    arriving--;
    return may_run;
}

void gbpy_callback_end(PyGILState_STATE state)
{
    gbpy_this_thread.depth--;
    PyGILState_Release(state);
}

static PyObject *begin_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    gbpy_is_exiting = true;
    PyThreadState *saved = PyEval_SaveThread();
    while (arriving != 0) {
        sched_yield();
    }
    PyEval_RestoreThread(saved);
    Py_RETURN_NONE;
}

static void note_fork(void)
{
    gbpy_generation++;
    arriving = 0;
}

int gbpy_add_threads(PyObject *module)
{
    static PyMethodDef functions[] = {{"begin_exit", begin_exit, METH_NOARGS, NULL}, {0}};
    if (pthread_atfork(NULL, NULL, note_fork) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
