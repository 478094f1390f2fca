// One call from Python: its memory, its hold on the GIL, and how it fails.
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../engine/arrays.h"
#include "../engine/cache.h"

enum { CACHES = 2 };

typedef struct Held Held;

// It serves one thread at a time, and is kept for the next call with its caches warm.
typedef struct Call {
    Failure failure;
    Arena arena;   // the arguments and the results
    Arena scratch; // the work's
    Work work;
    Cache caches[CACHES];
    Held *held;              // the buffers that are being read
    PyThreadState *released; // while the GIL is
    struct Call *next_idle;
} Call;

// It may `fail`, but not while it owns a reference.
typedef PyObject *Method(Call *call, const void *context, PyObject *arguments);

// NULL, with an exception set, if there is no memory.
Call *new_call(const Kernels *kernels);
// Runs the method, and turns a failure into an exception. What it allocated and holds stays until `end_call`.
PyObject *guarded(Call *call, Method *method, const void *context, PyObject *arguments);
void end_call(Call *call);
void free_call(Call *call);

void release_gil(Call *call);
void take_gil(Call *call);
// For when Python has set an exception.
_Noreturn void pass_on_error(Call *call);

// From a dictionary of contiguous arrays with up to two axes.
Arrays hold_arrays(Call *call, PyObject *dictionary);
