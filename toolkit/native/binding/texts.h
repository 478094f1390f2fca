// Python's strings as the engine's texts and words.
#pragma once

#include "../engine/lexicon.h"
#include "call.h"

typedef struct {
    const Word *words;
    Sequences sequences;
} WordRows;

int list_size(Call *call, PyObject *list);
int length_of_string(Call *call, PyObject *string);
Word copy_string(Call *call, PyObject *string);
// `classify` gives the classes of a page of code points, and is asked once for each page that a text touches.
Text copy_text(Call *call, PyObject *string, PyObject *classify);
// From a list of lists of words. No list may be empty.
WordRows copy_word_rows(Call *call, PyObject *rows);
// `look_up` takes a list of words, and gives their ids in int32 and their vectors in float32, as two `bytes`.
Fallback python_fallback(PyObject *look_up);
