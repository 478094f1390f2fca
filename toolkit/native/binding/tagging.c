#include "../engine/tagger.h"
#include "heads.h"

// With a text, a span's ends are offsets in it. Without, they are its first and last word.
static PyObject *span_list(Tagged tagged, const Word *words, const Text *text) {
    PyObject *list = PyList_New(tagged.count);
    for (int i = 0; list && i < tagged.count; i++) {
        Span span = tagged.spans[i];
        int start = text ? (int)(words[span.first].chars - text->chars) : span.first;
        int end = text ? (int)(words[span.last].chars - text->chars) + words[span.last].length : span.last;
        PyObject *item = Py_BuildValue("iiiid", start, end, span.label, span.level, span.probability);
        if (!item || PyList_SetItem(list, i, item))
            Py_CLEAR(list);
    }
    return list;
}

static bool has_line_break(Text text) {
    for (int i = 0; i < text.length; i++)
        if (text.chars[i] == '\n' || text.chars[i] == '\r')
            return true;
    return false;
}

enum { NEEDS_WINDOWS = -1, NO_WORDS = -2 };

// Writes each text's number among the sentences, or why it is none of them.
static Sentences split_texts(Call *call, const Text *texts, int count, int splitter, int most, int *numbers) {
    size_t room = 0;
    for (int i = 0; i < count; i++)
        room += (size_t)at_most(texts[i].length, most + 1);
    if (room > MOST_ROWS)
        fail(&call->arena, "there are too many words for one call");
    Word *words = NEW(&call->arena, Word, room);
    int *starts = ZEROS(&call->arena, int, count + 1);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int length = split_words(texts[i], splitter, words + starts[kept], most + 1);
        if (!length) {
            numbers[i] = NO_WORDS;
        } else if (length > most || has_line_break(texts[i])) {
            numbers[i] = NEEDS_WINDOWS;
        } else {
            starts[kept + 1] = starts[kept] + length;
            numbers[i] = kept++;
        }
    }
    return (Sentences){words, NULL, {starts, kept}};
}

static PyObject *tag_texts(Call *call, const void *tagger, PyObject *arguments) {
    PyObject *strings, *classify;
    int splitter, most;
    if (!PyArg_ParseTuple(arguments, "OiiO", &strings, &splitter, &most, &classify))
        return NULL;
    if ((splitter != COARSE && splitter != FINE) || most < 1 || most > MOST_ROWS)
        fail(&call->arena, "there is no such splitter, or the number of words is out of range");
    int count = list_size(call, strings);
    Text *texts = NEW(&call->arena, Text, count);
    for (int i = 0; i < count; i++)
        texts[i] = copy_text(call, PyList_GetItem(strings, i), classify);

    release_gil(call);
    int *numbers = NEW(&call->arena, int, count);
    Sentences sentences = split_texts(call, texts, count, splitter, most, numbers);
    Tagged *tagged = tag(&call->work, tagger, call->caches, sentences, &call->arena);
    take_gil(call);

    PyObject *results = PyList_New(count);
    for (int i = 0; results && i < count; i++) {
        PyObject *item;
        if (numbers[i] == NEEDS_WINDOWS)
            item = Py_NewRef(Py_None);
        else if (numbers[i] == NO_WORDS)
            item = PyList_New(0);
        else
            item = span_list(tagged[numbers[i]], sentences.words + sentences.sequences.starts[numbers[i]], &texts[i]);
        if (!item || PyList_SetItem(results, i, item))
            Py_CLEAR(results);
    }
    return results;
}

static Sentences read_sentences(Call *call, const Tagger *tagger, PyObject *arguments, Arrays *arrays) {
    PyObject *list, *dictionary;
    if (!PyArg_ParseTuple(arguments, "OO!", &list, &PyDict_Type, &dictionary))
        pass_on_error(call);
    WordRows rows = copy_word_rows(call, list);
    *arrays = hold_arrays(call, dictionary);
    Sentences sentences = {rows.words, NULL, rows.sequences};
    if (has_array(arrays, "terms"))
        sentences.terms =
            read_indices(arrays, "terms", total_length(rows.sequences), 1, tagger->term_projections.count).values;
    return sentences;
}

static PyObject *tag_words(Call *call, const void *tagger, PyObject *arguments) {
    Arrays arrays;
    Sentences sentences = read_sentences(call, tagger, arguments, &arrays);
    release_gil(call);
    Tagged *tagged = tag(&call->work, tagger, call->caches, sentences, &call->arena);
    take_gil(call);

    PyObject *results = PyList_New(sentences.sequences.count);
    for (int i = 0; results && i < sentences.sequences.count; i++) {
        PyObject *item = span_list(tagged[i], NULL, NULL);
        if (!item || PyList_SetItem(results, i, item))
            Py_CLEAR(results);
    }
    return results;
}

static PyObject *emissions(Call *call, const void *context, PyObject *arguments) {
    const Tagger *tagger = context;
    Arrays arrays;
    Sentences sentences = read_sentences(call, tagger, arguments, &arrays);
    Rows scores =
        writable_rows(&arrays, "emissions", total_length(sentences.sequences), tagger->level_count * tagger->tags);
    release_gil(call);
    score_tags(&call->work, tagger, call->caches, sentences, scores);
    take_gil(call);
    Py_RETURN_NONE;
}

static const void *read_head(Work *work, Arrays *arrays, Fallback fallback) {
    return read_tagger(work, arrays, fallback);
}

const Head tagger_head = {
    "tagger", read_head, {{"tag_texts", tag_texts}, {"tag_words", tag_words}, {"emissions", emissions}}};
