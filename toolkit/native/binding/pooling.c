#include "../engine/cache.h"
#include "../engine/lexicon.h"
#include "heads.h"

// The backbone with no head, for `Model.embed`.
typedef struct {
    Backbone backbone;
    Lexicon lexicon;
} Pooler;

static void embed_new_words(Work *work, const void *context, const Word *words, Rows rows) {
    const Pooler *pooler = context;
    Positions positions = look_up(work, &pooler->lexicon, words, rows.count);
    copy_rows(rows, embed(work, &pooler->backbone.embedding, positions, 1));
}

static PyObject *pool(Call *call, const void *context, PyObject *arguments) {
    const Pooler *pooler = context;
    PyObject *list, *dictionary;
    if (!PyArg_ParseTuple(arguments, "OO!", &list, &PyDict_Type, &dictionary))
        return NULL;
    WordRows rows = copy_word_rows(call, list);
    Arrays arrays = hold_arrays(call, dictionary);
    Rows pooled = writable_rows(&arrays, "pooled", rows.sequences.count, pooler->backbone.width);
    int count = total_length(rows.sequences);
    int width = pooler->backbone.embedding.width;

    release_gil(call);
    const float **cached = cached_rows(&call->work, call->caches, rows.words, count, width, embed_new_words, pooler);
    Rows embedded = gathered(&call->work, cached, count, 0, width);
    copy_rows(pooled, encode(&call->work, &pooler->backbone, embedded, rows.sequences).pooled);
    take_gil(call);
    Py_RETURN_NONE;
}

static const void *read_head(Work *work, Arrays *arrays, Fallback fallback) {
    (void)work;
    Pooler *pooler = NEW(arrays->arena, Pooler, 1);
    pooler->backbone = read_backbone(arrays);
    pooler->lexicon = read_lexicon(arrays, &pooler->backbone.embedding, fallback);
    return pooler;
}

const Head pooler_head = {"pooler", read_head, {{"pool", pool}}};
