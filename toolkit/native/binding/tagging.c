#include "../engine/windows.h"
#include "heads.h"

#include <string.h>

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

static WindowSizes read_sizes(Arrays *arrays) {
    const int32_t *sizes = read_indices(arrays, "sizes", 3, 1, MOST_WIDTH).values;
    if (sizes[0] <= 2 * sizes[2])
        fail(arrays->arena, "a window has no room between its margins");
    return (WindowSizes){sizes[0], sizes[1], sizes[2]};
}

// Without cuts, a text that needs some gets -1 for its number of windows.
static void split_text(Call *call, Windowed *windowed, int splitter, WindowSizes sizes, const Cut *cuts, int count) {
    int most = cuts ? windowed->text.length : at_most(windowed->text.length, sizes.whole + 1);
    Mark start = mark(call->work.arena);
    Word *words = NEW(call->work.arena, Word, most);
    windowed->word_count = split_words(windowed->text, splitter, words, most);
    windowed->words =
        memcpy(NEW(&call->arena, Word, windowed->word_count), words, (size_t)windowed->word_count * sizeof(Word));
    release(call->work.arena, start);
    if (!cuts && (windowed->word_count > sizes.whole || has_line_break(windowed->text)))
        windowed->window_count = -1;
    else
        cut_windows(&call->arena, windowed, cuts, count, sizes);
}

static Sentences all_windows(Call *call, const Windowed *texts, int count) {
    size_t windows = 0;
    size_t room = 0;
    for (int i = 0; i < count; i++)
        for (int number = 0; number < texts[i].window_count; number++, windows++)
            room += (size_t)(texts[i].windows[number].stop - texts[i].windows[number].start);
    if (room > MOST_ROWS)
        fail(&call->arena, "there are too many words for one call");
    Word *words = NEW(&call->arena, Word, room);
    int *starts = ZEROS(&call->arena, int, windows + 1);
    int *start = starts;
    for (int i = 0; i < count; i++) {
        for (int number = 0; number < texts[i].window_count; number++, start++) {
            Window window = texts[i].windows[number];
            memcpy(words + *start, texts[i].words + window.start, (size_t)(window.stop - window.start) * sizeof(Word));
            start[1] = *start + window.stop - window.start;
        }
    }
    return (Sentences){words, NULL, {starts, (int)windows}};
}

// The arrays are "sizes" and, for texts that came back as None, "cuts" with each text's "cut_counts".
static PyObject *tag_texts(Call *call, const void *context, PyObject *arguments) {
    const Tagger *tagger = context;
    PyObject *strings, *classify, *dictionary;
    int splitter;
    if (!PyArg_ParseTuple(arguments, "OiOO!", &strings, &splitter, &classify, &PyDict_Type, &dictionary))
        return NULL;
    if (splitter != COARSE && splitter != FINE)
        fail(&call->arena, "there is no such splitter");
    int count = list_size(call, strings);
    Arrays arrays = hold_arrays(call, dictionary);
    WindowSizes sizes = read_sizes(&arrays);
    Sequences cuts_by_text = {0};
    const Cut *cuts = NULL;
    if (has_array(&arrays, "cuts")) {
        cuts_by_text = read_sequences(&arrays, "cut_counts");
        cuts = (const Cut *)read_indices(&arrays, "cuts", total_length(cuts_by_text), 2, INT32_MAX).values;
        if (cuts_by_text.count != count)
            fail(&call->arena, "not every text has its cuts");
    }
    Windowed *texts = ZEROS(&call->arena, Windowed, count);
    for (int i = 0; i < count; i++)
        texts[i].text = copy_text(call, PyList_GetItem(strings, i), classify);

    release_gil(call);
    for (int i = 0; i < count; i++)
        split_text(call, &texts[i], splitter, sizes, cuts ? cuts + cuts_by_text.starts[i] : NULL,
                   cuts ? length_of(cuts_by_text, i) : 0);
    const Tagged *by_window = tag(&call->work, tagger, call->caches, all_windows(call, texts, count), &call->arena);
    Tagged *tagged = NEW(&call->arena, Tagged, count);
    for (int i = 0; i < count; i++) {
        tagged[i] = joined_spans(&call->arena, &texts[i], by_window, tagger->level_count);
        by_window += at_least(texts[i].window_count, 0);
    }
    take_gil(call);

    PyObject *results = PyList_New(count);
    for (int i = 0; results && i < count; i++) {
        PyObject *item =
            texts[i].window_count < 0 ? Py_NewRef(Py_None) : span_list(tagged[i], texts[i].words, &texts[i].text);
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
            read_indices(arrays, "terms", total_length(rows.sequences), 1, tagger->term_emissions.rows).values;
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
