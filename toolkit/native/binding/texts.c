#include "texts.h"

#include <string.h>

enum { PAGE = 128, MOST_CHARS = 1 << 27 };

// Filled page by page under the GIL. A page that is known never changes, so it can be read without.
static uint32_t classes[CODE_POINTS];
static bool known_pages[CODE_POINTS / PAGE];

int list_size(Call *call, PyObject *list) {
    if (!PyList_Check(list) || PyList_Size(list) > MOST_ROWS)
        fail(&call->arena, "expected a list of up to %d items", MOST_ROWS);
    return (int)PyList_Size(list);
}

int length_of_string(Call *call, PyObject *string) {
    if (!string || !PyUnicode_Check(string) || PyUnicode_GetLength(string) > MOST_CHARS)
        fail(&call->arena, "expected a string of up to %d characters", MOST_CHARS);
    return (int)PyUnicode_GetLength(string);
}

Word copy_string(Call *call, PyObject *string) {
    int length = length_of_string(call, string);
    uint32_t *chars = NEW(&call->arena, uint32_t, length);
    if (length && !PyUnicode_AsUCS4(string, chars, length, false))
        pass_on_error(call);
    return (Word){chars, length};
}

// NULL, with an exception set, unless the object is `bytes` of this size.
static const char *exact_bytes(PyObject *object, size_t size) {
    if (PyBytes_Check(object) && (size_t)PyBytes_Size(object) == size)
        return PyBytes_AsString(object);
    PyErr_Format(PyExc_ValueError, "expected %zu bytes", size);
    return NULL;
}

static void learn_page(Call *call, uint32_t page, PyObject *classify) {
    PyObject *result = PyObject_CallFunction(classify, "II", page * PAGE, (page + 1) * PAGE);
    const char *bytes = result ? exact_bytes(result, PAGE * sizeof(uint32_t)) : NULL;
    if (bytes && !known_pages[page]) { // another thread may have been quicker
        memcpy(classes + page * PAGE, bytes, PAGE * sizeof(uint32_t));
        known_pages[page] = true;
    }
    Py_XDECREF(result);
    if (!bytes)
        pass_on_error(call);
}

Text copy_text(Call *call, PyObject *string, PyObject *classify) {
    Word text = copy_string(call, string);
    for (int i = 0; i < text.length; i++)
        if (!known_pages[text.chars[i] / PAGE])
            learn_page(call, text.chars[i] / PAGE, classify);
    return (Text){text.chars, text.length, classes};
}

WordRows copy_word_rows(Call *call, PyObject *rows) {
    int count = list_size(call, rows);
    int *starts = ZEROS(&call->arena, int, count + 1);
    for (int row = 0; row < count; row++) {
        starts[row + 1] = starts[row] + list_size(call, PyList_GetItem(rows, row));
        if (starts[row + 1] == starts[row] || starts[row + 1] > MOST_ROWS)
            fail(&call->arena, "a row has no words, or there are too many");
    }
    Word *words = NEW(&call->arena, Word, starts[count]);
    for (int row = 0; row < count; row++) {
        PyObject *list = PyList_GetItem(rows, row);
        for (int word = starts[row]; word < starts[row + 1]; word++)
            words[word] = copy_string(call, PyList_GetItem(list, word - starts[row]));
    }
    return (WordRows){words, {starts, count}};
}

static PyObject *as_strings(const Word *words, int count) {
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        int order = PY_LITTLE_ENDIAN ? -1 : 1; // named, or a leading U+FEFF would be taken for a byte order mark
        Py_ssize_t size = words[i].length * (Py_ssize_t)sizeof(uint32_t);
        PyObject *string = PyUnicode_DecodeUTF32((const char *)words[i].chars, size, NULL, &order);
        if (!string || PyList_SetItem(list, i, string))
            Py_CLEAR(list);
    }
    return list;
}

static bool fill_positions(PyObject *result, Positions positions) {
    PyObject *ids, *vectors;
    if (!PyArg_Parse(result, "(OO)", &ids, &vectors))
        return false;
    size_t count = (size_t)positions.vectors.count;
    size_t row_size = (size_t)positions.vectors.width * sizeof(float);
    const char *id_bytes = exact_bytes(ids, count * sizeof *positions.ids);
    const char *vector_bytes = id_bytes ? exact_bytes(vectors, count * row_size) : NULL;
    if (!vector_bytes)
        return false;
    memcpy(positions.ids, id_bytes, count * sizeof *positions.ids);
    for (size_t row = 0; row < count; row++)
        memcpy(row_at(positions.vectors, (int)row), vector_bytes + row * row_size, row_size);
    return true;
}

static bool look_up_in_python(void *look_up, const Word *words, Positions positions) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *strings = as_strings(words, positions.vectors.count);
    PyObject *found = strings ? PyObject_CallFunctionObjArgs(look_up, strings, NULL) : NULL;
    PyObject *pair = found ? PySequence_Tuple(found) : NULL;
    bool filled = pair && fill_positions(pair, positions);
    Py_XDECREF(pair);
    Py_XDECREF(found);
    Py_XDECREF(strings);
    PyGILState_Release(gil);
    return filled;
}

Fallback python_fallback(PyObject *look_up) {
    return (Fallback){look_up_in_python, look_up};
}
