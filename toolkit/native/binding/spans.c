#include "spans.h"

#include <math.h>
#include <stdlib.h>

#include "../engine/terms.h"

enum { SLOT_COLUMNS = sizeof(TermSlot) / sizeof(int32_t), MOST_LABELS = 1 << 20 };

static Terms read_terms(Arrays *arrays, bool is_written) {
    Array slots = (is_written ? writable_array : read_array)(arrays, "slots", INT32, ANY, SLOT_COLUMNS);
    if (!slots.rows)
        fail(arrays->arena, "the table of terms has no slots");
    return (Terms){slots.data, (uint32_t)slots.rows, (uint32_t)read_number(arrays, "seed", 0, INT32_MAX)};
}

PyObject *index_terms(Call *call, const void *context, PyObject *arguments) {
    (void)context;
    PyObject *keys, *dictionary;
    if (!PyArg_ParseTuple(arguments, "OO!", &keys, &PyDict_Type, &dictionary))
        return NULL;
    int count = list_size(call, keys);
    Arrays arrays = hold_arrays(call, dictionary);
    Terms terms = read_terms(&arrays, true);
    const int32_t *kinds = read_indices(&arrays, "kinds", count, 1, SPELLING + 1).values;
    const int32_t *labels = read_indices(&arrays, "labels_from_1", count, 1, MOST_LABELS).values;
    for (int i = 0; i < count; i++) {
        Mark start = mark(&call->arena);
        if (!add_term(terms, copy_string(call, PyList_GetItem(keys, i)), (KeyKind)kinds[i], labels[i] - 1))
            fail(&call->arena, "the table of terms is full");
        release(&call->arena, start);
    }
    Py_RETURN_NONE;
}

// `label` is borrowed. `rank` keeps the order of spans with the same edges.
typedef struct {
    int start, end, rank;
    PyObject *label;
    double score;
    bool is_listed;
} Scored;

typedef struct {
    Scored *spans;
    int count;
} ScoredSpans;

// What a call adds of a term list. A label of None is not added. The lists have None for a text that is left alone,
// and `texts` gets None for one that the engine has to leave.
typedef struct {
    Terms terms;
    PyObject *labels, *texts, *caseless_texts, *classify;
    int splitter, nests;
    double least_firm;
} Listing;

// As toolkit.decoding.calibration.calibrated_score. A slope of 0 leaves a probability as it is.
static double calibrated_score(double probability, double slope, double intercept) {
    if (slope != 0) {
        double clipped = fmin(fmax(probability, 1e-6), 1 - 1e-6);
        probability = 1 / (1 + exp(-slope * log(clipped / (1 - clipped)) - intercept));
    }
    return nearbyint(probability * 1e4) / 1e4;
}

static PyObject *item_of(Call *call, PyObject *list, int index) {
    PyObject *item = PyList_GetItem(list, index);
    if (!item)
        pass_on_error(call);
    return item;
}

static ScoredSpans read_spans(Call *call, PyObject *found, int length, PyObject *labels, double slope,
                              double intercept) {
    int count = list_size(call, found);
    Scored *spans = NEW(&call->arena, Scored, count);
    for (int i = 0; i < count; i++) {
        int start, end, label, level;
        double probability;
        if (!PyArg_ParseTuple(item_of(call, found, i), "iiiid", &start, &end, &label, &level, &probability))
            pass_on_error(call);
        if (start < 0 || start > end || end > length)
            fail(&call->arena, "a span lies outside its text");
        spans[i] = (Scored){
            start, end, i, item_of(call, labels, label), calibrated_score(probability, slope, intercept), false};
    }
    return (ScoredSpans){spans, count};
}

static int in_reading_order(const void *first, const void *second) {
    const Scored *a = first;
    const Scored *b = second;
    return a->start != b->start ? a->start - b->start : a->end != b->end ? b->end - a->end : a->rank - b->rank;
}

// As `add_listed` of tasks/_tagging/terms.py.
static ScoredSpans with_listed(Call *call, const Listing *listing, int index, int length, ScoredSpans own) {
    Text text = copy_text(call, item_of(call, listing->texts, index), listing->classify);
    Word caseless = copy_string(call, item_of(call, listing->caseless_texts, index));
    if (text.length != length || caseless.length != length)
        fail(&call->arena, "the forms of a text differ in length");
    bool *is_barred = ZEROS(&call->arena, bool, length + 1);
    for (int i = 0; !listing->nests && i < own.count; i++)
        for (int offset = own.spans[i].start + 1;
             own.spans[i].score >= listing->least_firm && offset < own.spans[i].end; offset++)
            is_barred[offset] = true;
    Match *matches;
    int count = find_terms(&call->arena, listing->terms, text, caseless.chars, listing->splitter, is_barred, &matches);
    if (count == TOO_LONG_A_TERM) {
        if (PyList_SetItem(listing->texts, index, Py_NewRef(Py_None)))
            pass_on_error(call);
        return own;
    }

    // For each offset, the end of the listed span that covers it, and whether that begins there.
    ScoredSpans all = {NEW(&call->arena, Scored, count + own.count), 0};
    int *ends = ZEROS(&call->arena, int, length + 1);
    bool *begins = ZEROS(&call->arena, bool, length + 1);
    for (int i = 0; i < count; i++) {
        PyObject *label = item_of(call, listing->labels, matches[i].label);
        if (label == Py_None)
            continue;
        all.spans[all.count++] = (Scored){matches[i].start, matches[i].end, own.count, label, 1, true};
        begins[matches[i].start] = true;
        for (int offset = matches[i].start; offset < matches[i].end; offset++)
            ends[offset] = matches[i].end;
    }
    if (!all.count)
        return own;
    for (int i = 0; i < own.count; i++) {
        Scored span = own.spans[i];
        bool gives_way = begins[span.start] && ends[span.start] == span.end;
        for (int offset = span.start; !listing->nests && offset < span.end; offset++)
            gives_way = gives_way || ends[offset];
        if (!gives_way)
            all.spans[all.count++] = span;
    }
    qsort(all.spans, (size_t)all.count, sizeof(Scored), in_reading_order);
    return all;
}

enum { START_NAME, END_NAME, LABEL_NAME, TEXT_NAME, SCORE_NAME, SOURCE_NAME, TERMS_NAME, SPANS_NAME, NAMES };
static PyObject *names[NAMES];

static bool learn_names(void) {
    static const char *const SPELLED[NAMES] = {"start", "end", "label", "text", "score", "source", "terms", "spans"};
    for (int i = 0; i < NAMES; i++)
        if (!names[i] && !(names[i] = PyUnicode_InternFromString(SPELLED[i])))
            return false;
    return true;
}

// It takes over the reference to `value`, which may be NULL.
static bool set(PyObject *record, int name, PyObject *value) {
    bool is_set = record && value && !PyDict_SetItem(record, names[name], value);
    Py_XDECREF(value);
    return is_set;
}

static PyObject *span_record(PyObject *text, Scored span) {
    PyObject *record = PyDict_New();
    if (!(set(record, START_NAME, PyLong_FromLong(span.start)) && set(record, END_NAME, PyLong_FromLong(span.end)) &&
          set(record, LABEL_NAME, Py_NewRef(span.label)) &&
          set(record, TEXT_NAME, PyUnicode_Substring(text, span.start, span.end)) &&
          set(record, SCORE_NAME, PyFloat_FromDouble(span.score)) &&
          (!span.is_listed || set(record, SOURCE_NAME, Py_NewRef(names[TERMS_NAME])))))
        Py_CLEAR(record);
    return record;
}

static PyObject *prediction(PyObject *text, ScoredSpans scored) {
    PyObject *list = PyList_New(scored.count);
    for (int i = 0; list && i < scored.count; i++) {
        PyObject *record = span_record(text, scored.spans[i]);
        if (!record || PyList_SetItem(list, i, record))
            Py_CLEAR(list);
    }
    PyObject *record = list ? PyDict_New() : NULL;
    if (!set(record, SPANS_NAME, list))
        Py_CLEAR(record);
    return record;
}

static Listing read_listing(Call *call, PyObject *given) {
    Listing listing = {0};
    PyObject *dictionary;
    if (!PyArg_ParseTuple(given, "O!OOOOipd", &PyDict_Type, &dictionary, &listing.labels, &listing.texts,
                          &listing.caseless_texts, &listing.classify, &listing.splitter, &listing.nests,
                          &listing.least_firm))
        pass_on_error(call);
    Arrays arrays = hold_arrays(call, dictionary);
    listing.terms = read_terms(&arrays, false);
    return listing;
}

// It appends to a list of the caller's, and so owns no reference when it fails.
PyObject *span_records(Call *call, const void *context, PyObject *arguments) {
    (void)context;
    PyObject *predictions, *texts, *found, *labels, *given = NULL;
    double slope, intercept;
    if (!learn_names() || !PyArg_ParseTuple(arguments, "O!OOO(dd)|O!", &PyList_Type, &predictions, &texts, &found,
                                            &labels, &slope, &intercept, &PyTuple_Type, &given))
        return NULL;
    Listing listing = given ? read_listing(call, given) : (Listing){0};
    int count = list_size(call, texts);
    for (int i = 0; i < count; i++) {
        Mark start = mark(&call->arena);
        int length = length_of_string(call, item_of(call, texts, i));
        ScoredSpans spans = read_spans(call, item_of(call, found, i), length, labels, slope, intercept);
        if (given && item_of(call, listing.texts, i) != Py_None)
            spans = with_listed(call, &listing, i, length, spans);
        PyObject *record = prediction(item_of(call, texts, i), spans);
        bool is_added = record && !PyList_Append(predictions, record);
        Py_XDECREF(record);
        if (!is_added)
            return NULL;
        release(&call->arena, start);
    }
    Py_RETURN_NONE;
}
