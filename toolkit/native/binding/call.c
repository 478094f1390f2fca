#include "call.h"

#include <stdlib.h>
#include <string.h>

struct Held {
    Py_buffer buffer;
    Held *next;
};

Call *new_call(const Kernels *kernels) {
    Call *call = calloc(1, sizeof(Call));
    if (!call) {
        PyErr_NoMemory();
        return NULL;
    }
    call->arena.failure = &call->failure;
    call->scratch.failure = &call->failure;
    call->work = (Work){&call->scratch, kernels};
    return call;
}

PyObject *guarded(Call *call, Method *method, const void *context, PyObject *arguments) {
    call->failure.out_of_memory = false;
    if (!setjmp(call->failure.exit))
        return method(call, context, arguments);
    if (call->released)
        take_gil(call);
    if (!PyErr_Occurred())
        PyErr_Format(call->failure.out_of_memory ? PyExc_MemoryError : PyExc_ValueError, "%s", call->failure.message);
    return NULL;
}

void end_call(Call *call) {
    for (; call->held; call->held = call->held->next)
        PyBuffer_Release(&call->held->buffer);
    empty_arena(&call->arena);
    empty_arena(&call->scratch);
}

void free_call(Call *call) {
    end_call(call);
    free_arena(&call->arena);
    free_arena(&call->scratch);
    for (int i = 0; i < CACHES; i++)
        free_arena(&call->caches[i].arena);
    free(call);
}

void release_gil(Call *call) {
    call->released = PyEval_SaveThread();
}

void take_gil(Call *call) {
    PyEval_RestoreThread(call->released);
    call->released = NULL;
}

_Noreturn void pass_on_error(Call *call) {
    fail(&call->arena, "Python raised an exception");
}

static const char *copy_name(Call *call, PyObject *key) {
    Py_ssize_t length;
    const char *name = PyUnicode_AsUTF8AndSize(key, &length);
    if (!name)
        pass_on_error(call);
    return memcpy(NEW(&call->arena, char, length + 1), name, (size_t)length + 1);
}

static Type type_of(Call *call, const Py_buffer *buffer, const char *name) {
    if (!strcmp(buffer->format, "b"))
        return INT8;
    if (!strcmp(buffer->format, "f"))
        return FLOAT32;
    if (buffer->itemsize == sizeof(int32_t) && (!strcmp(buffer->format, "i") || !strcmp(buffer->format, "l")))
        return INT32;
    fail(&call->arena, "%s holds neither int8, int32 nor float32", name);
}

static Array hold_array(Call *call, const char *name, PyObject *object) {
    Held *held = NEW(&call->arena, Held, 1);
    Py_buffer *buffer = &held->buffer;
    if (PyObject_GetBuffer(object, buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT))
        pass_on_error(call);
    held->next = call->held;
    call->held = held;

    Type type = type_of(call, buffer, name);
    Py_ssize_t rows = buffer->ndim > 0 ? buffer->shape[0] : 1;
    Py_ssize_t columns = buffer->ndim > 1 ? buffer->shape[1] : 1;
    if (buffer->ndim > 2 || rows > MOST_ROWS || columns > MOST_ROWS)
        fail(&call->arena, "%s has too many axes, or too long a one", name);
    if ((uintptr_t)buffer->buf % (uintptr_t)buffer->itemsize)
        fail(&call->arena, "%s is not aligned", name);
    return (Array){name, buffer->buf, type, (int)rows, (int)columns, !buffer->readonly};
}

Arrays hold_arrays(Call *call, PyObject *dictionary) {
    Py_ssize_t size = PyDict_Size(dictionary);
    if (size < 0)
        pass_on_error(call);
    Array *items = NEW(&call->arena, Array, size);
    int count = 0;
    Py_ssize_t position = 0;
    PyObject *key, *value;
    while (count < size && PyDict_Next(dictionary, &position, &key, &value))
        items[count++] = hold_array(call, copy_name(call, key), value);
    return (Arrays){&call->arena, items, count};
}
