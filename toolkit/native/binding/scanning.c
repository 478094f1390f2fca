#include "scanning.h"

#include <string.h>

#include "../training/scan.h"

enum { MOST_THREADS = 1024 };

PyObject *scan_kernels(PyObject *module, PyObject *nothing) {
    (void)module;
    (void)nothing;
    const ScanKernels *supported[MOST_SCAN_KERNELS];
    int count = supported_scan_kernels(supported);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *item = Py_BuildValue("si", supported[i]->name, supported[i]->number_size);
        if (!item || PyList_SetItem(list, i, item))
            Py_CLEAR(list);
    }
    return list;
}

PyObject *scans_in_parallel(PyObject *module, PyObject *nothing) {
    (void)module;
    (void)nothing;
    return PyBool_FromLong(can_scan_in_parallel());
}

static const ScanKernels *find_scan_kernels(Call *call, const char *name) {
    const ScanKernels *supported[MOST_SCAN_KERNELS];
    int count = supported_scan_kernels(supported);
    for (int i = 0; i < count; i++)
        if (!strcmp(supported[i]->name, name))
            return supported[i];
    fail(&call->arena, "this processor has no kernels named %s", name);
}

// Numbers come as their bytes, since NumPy has no bfloat16.
static void *numbers(Arrays *arrays, const char *name, int rows, int bytes, bool is_written) {
    Array array = (is_written ? writable_array : read_array)(arrays, name, INT8, rows, bytes);
    if ((uintptr_t)array.data % sizeof(float))
        fail(arrays->arena, "%s is not aligned", name);
    return array.data;
}

PyObject *scan(Call *call, const void *context, PyObject *arguments) {
    (void)context;
    const char *name;
    PyObject *dictionary;
    Scan own = {0};
    int threads;
    if (!PyArg_ParseTuple(arguments, "s(iiii)O!i", &name, &own.directions, &own.steps, &own.rows, &own.width,
                          &PyDict_Type, &dictionary, &threads))
        return NULL;
    const ScanKernels *kernels = find_scan_kernels(call, name);
    if (own.directions < 1 || own.directions > 2 || own.steps < 1 || own.rows < 1 ||
        (int64_t)own.steps * own.rows > MOST_ROWS / 2 || own.width < 1 || own.width > MOST_WIDTH ||
        own.width % SCAN_WIDTH_STEP || threads < 1 || threads > MOST_THREADS)
        fail(&call->arena, "the shape or the number of threads is out of range");

    Arrays arrays = hold_arrays(call, dictionary);
    int starts = own.directions * own.rows;
    int all = starts * own.steps;
    int bytes = own.width * kernels->number_size;
    bool backward = has_array(&arrays, "d_states");
    own.weight = read_rows(&arrays, "weight", own.directions * 3 * own.width, own.width).data;
    if (backward || has_array(&arrays, "gates")) {
        own.previous = numbers(&arrays, "previous", all, bytes, !backward);
        own.gates = numbers(&arrays, "gates", all, 4 * bytes, !backward);
    }
    if (backward) {
        own.d_states = numbers(&arrays, "d_states", all, bytes, false);
        own.d_projected = numbers(&arrays, "d_projected", all, 3 * bytes, true);
        own.d_recurrent = numbers(&arrays, "d_recurrent", all, 3 * bytes, true);
        own.d_initial = numbers(&arrays, "d_initial", starts, bytes, true);
    } else {
        own.bias = read_rows(&arrays, "bias", own.directions, 3 * own.width).data;
        own.projected = numbers(&arrays, "projected", all, 3 * bytes, false);
        own.initial = numbers(&arrays, "initial", starts, bytes, false);
        own.states = numbers(&arrays, "states", all, bytes, true);
    }
    release_gil(call);
    run_scan(&call->scratch, kernels, &own, backward, threads);
    take_gil(call);
    Py_RETURN_NONE;
}
