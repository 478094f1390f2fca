// The module toolkit.native._engine.
#include "heads.h"
#include "scanning.h"
#include "spans.h"

#include <string.h>

static const Head *const HEADS[] = {&tagger_head, &generator_head, &reader_head, &pooler_head};

typedef struct {
    PyObject ob_base;
    const Head *head;
    const void *weights;
    PyObject *look_up;
    Call *loading; // never ended: it holds the arrays, and what was made from them
    Call *idle;    // a list, guarded by the GIL
} Engine;

static const Head *find_head(const char *name) {
    for (size_t i = 0; i < sizeof HEADS / sizeof *HEADS; i++)
        if (!strcmp(HEADS[i]->name, name))
            return HEADS[i];
    PyErr_Format(PyExc_ValueError, "there is no head %s", name);
    return NULL;
}

static const Kernels *find_kernels(const char *name) {
    const Kernels *supported[MOST_KERNELS];
    int count = supported_kernels(supported);
    for (int i = 0; i < count; i++)
        if (!strcmp(supported[i]->name, name))
            return supported[i];
    PyErr_Format(PyExc_ValueError, "this processor has no instruction set %s", name);
    return NULL;
}

static Method *find_method(const Head *head, const char *name) {
    for (int i = 0; i < MOST_METHODS && head->methods[i].name; i++)
        if (!strcmp(head->methods[i].name, name))
            return head->methods[i].run;
    PyErr_Format(PyExc_ValueError, "a %s has no method %s", head->name, name);
    return NULL;
}

static PyObject *load(Call *call, const void *context, PyObject *dictionary) {
    Engine *engine = (Engine *)context;
    Arrays arrays = hold_arrays(call, dictionary);
    engine->weights = engine->head->read(&call->work, &arrays, python_fallback(engine->look_up));
    return (PyObject *)engine;
}

static PyObject *new_engine(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"head", "arrays", "look_up", "instruction_set", NULL};
    const char *head_name, *set_name;
    PyObject *dictionary, *look_up;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sO!Os", names, &head_name, &PyDict_Type, &dictionary,
                                     &look_up, &set_name))
        return NULL;
    const Head *head = find_head(head_name);
    const Kernels *kernels = head ? find_kernels(set_name) : NULL;
    Engine *engine = kernels ? (Engine *)PyType_GenericAlloc(type, 0) : NULL;
    if (!engine)
        return NULL;
    engine->head = head;
    engine->look_up = Py_NewRef(look_up);
    engine->loading = new_call(kernels);
    if (!engine->loading || !guarded(engine->loading, load, engine, dictionary))
        Py_CLEAR(engine);
    return (PyObject *)engine;
}

static void free_engine(PyObject *self) {
    Engine *engine = (Engine *)self;
    while (engine->idle) {
        Call *call = engine->idle;
        engine->idle = call->next_idle;
        free_call(call);
    }
    if (engine->loading)
        free_call(engine->loading);
    Py_XDECREF(engine->look_up);
    PyObject *type = (PyObject *)Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *run(PyObject *self, PyObject *arguments) {
    Engine *engine = (Engine *)self;
    const char *name;
    PyObject *own_arguments;
    if (!PyArg_ParseTuple(arguments, "sO!", &name, &PyTuple_Type, &own_arguments))
        return NULL;
    Method *method = find_method(engine->head, name);
    if (!method)
        return NULL;
    Call *call = engine->idle ? engine->idle : new_call(engine->loading->work.kernels);
    if (!call)
        return NULL;
    engine->idle = call->next_idle;
    PyObject *result = guarded(call, method, engine->weights, own_arguments);
    end_call(call);
    call->next_idle = engine->idle;
    engine->idle = call;
    return result;
}

static PyObject *instruction_sets(PyObject *module, PyObject *nothing) {
    (void)module;
    (void)nothing;
    const Kernels *supported[MOST_KERNELS];
    int count = supported_kernels(supported);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *name = PyUnicode_FromString(supported[i]->name);
        if (!name || PyList_SetItem(list, i, name))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *split(Call *call, const void *context, PyObject *arguments) {
    (void)context;
    PyObject *string, *classify;
    int splitter;
    if (!PyArg_ParseTuple(arguments, "OiO", &string, &splitter, &classify))
        return NULL;
    Text text = copy_text(call, string, classify);
    Word *words = NEW(&call->arena, Word, text.length);
    int count = split_words(text, splitter, words, text.length);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        int start = (int)(words[i].chars - text.chars);
        PyObject *offsets = Py_BuildValue("ii", start, start + words[i].length);
        if (!offsets || PyList_SetItem(list, i, offsets))
            Py_CLEAR(list);
    }
    return list;
}

// For a function without an engine. One call is kept, so that its memory is not faulted in again each time.
static PyObject *run_alone(Method *method, PyObject *arguments) {
    static Call *idle; // guarded by the GIL
    Call *call = idle ? idle : new_call(NULL);
    if (!call)
        return NULL;
    idle = NULL;
    PyObject *result = guarded(call, method, NULL, arguments);
    end_call(call);
    if (idle)
        free_call(call);
    else
        idle = call;
    return result;
}

#define FUNCTION(method)                                                                                               \
    static PyObject *call_##method(PyObject *module, PyObject *arguments) {                                            \
        (void)module;                                                                                                  \
        return run_alone(method, arguments);                                                                           \
    }

FUNCTION(split)
FUNCTION(scan)
FUNCTION(index_terms)
FUNCTION(span_records)

static PyMethodDef engine_methods[] = {{"run", run, METH_VARARGS, NULL}, {0}};
static PyType_Slot engine_slots[] = {
    {Py_tp_new, new_engine}, {Py_tp_dealloc, free_engine}, {Py_tp_methods, engine_methods}, {0}};
static PyType_Spec engine_spec = {"toolkit.native._engine.Engine", sizeof(Engine), 0, Py_TPFLAGS_DEFAULT, engine_slots};

static PyMethodDef functions[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"word_offsets", call_split, METH_VARARGS, NULL},
    {"scan_kernels", scan_kernels, METH_NOARGS, NULL},
    {"scans_in_parallel", scans_in_parallel, METH_NOARGS, NULL},
    {"scan", call_scan, METH_VARARGS, NULL},
    {"index_terms", call_index_terms, METH_VARARGS, NULL},
    {"span_records", call_span_records, METH_VARARGS, NULL},
    {0},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_engine", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__engine(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&engine_spec) : NULL;
    if (!type || PyModule_AddObjectRef(module, "Engine", type))
        Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
