#include "../engine/reader.h"
#include "heads.h"

static Passages read_passages(Arrays *arrays, const Reader *reader, WordRows rows, const char *matches) {
    int count = total_length(rows.sequences);
    return (Passages){rows.words, rows.sequences, read_rows(arrays, matches, count, reader->from_matches.inputs)};
}

static PyObject *score_windows(Call *call, const void *reader, PyObject *arguments) {
    PyObject *context_list, *question_list, *dictionary;
    if (!PyArg_ParseTuple(arguments, "OOO!", &context_list, &question_list, &PyDict_Type, &dictionary))
        return NULL;
    Arrays arrays = hold_arrays(call, dictionary);
    Passages contexts = read_passages(&arrays, reader, copy_word_rows(call, context_list), "matches");
    Passages questions = read_passages(&arrays, reader, copy_word_rows(call, question_list), "question_matches");
    if (questions.sequences.count != contexts.sequences.count)
        fail(&call->arena, "each window needs one question");
    int longest = 0;
    for (int i = 0; i < questions.sequences.count; i++)
        longest = at_least(longest, length_of(questions.sequences, i));
    Readings readings = {
        .words = writable_rows(&arrays, "scores", contexts.matches.count, 2),
        .no_answer = writable_rows(&arrays, "no_answer", contexts.sequences.count, 2),
        .affinity = writable_rows(&arrays, "affinity", contexts.matches.count, longest),
    };
    release_gil(call);
    read_windows(&call->work, reader, call->caches, contexts, questions, readings);
    take_gil(call);
    Py_RETURN_NONE;
}

static const void *read_head(Work *work, Arrays *arrays, Fallback fallback) {
    (void)work;
    return read_reader(arrays, fallback);
}

const Head reader_head = {"reader", read_head, {{"read", score_windows}}};
