// The backbone with no head, for `Model.embed` and the classifier.
#include "../engine/sentences.h"
#include "heads.h"

static void keep_pooled(Work *work, const void *pooled, EncodedBatch batch) {
    (void)work;
    for (int i = 0; i < batch.sequences.count; i++)
        copy_rows(some_rows(*(const Rows *)pooled, batch.indices[i], 1), some_rows(batch.encoded.pooled, i, 1));
}

static PyObject *pool(Call *call, const void *context, PyObject *arguments) {
    const SentenceEncoder *encoder = context;
    PyObject *list, *dictionary;
    if (!PyArg_ParseTuple(arguments, "OO!", &list, &PyDict_Type, &dictionary))
        return NULL;
    WordRows rows = copy_word_rows(call, list);
    Arrays arrays = hold_arrays(call, dictionary);
    Rows pooled = writable_rows(&arrays, "pooled", rows.sequences.count, encoder->backbone.width);
    Sentences sentences = {rows.words, NULL, rows.sequences};

    release_gil(call);
    encode_sentences(&call->work, encoder, call->caches, sentences, keep_pooled, &pooled);
    take_gil(call);
    Py_RETURN_NONE;
}

static const void *read_head(Work *work, Arrays *arrays, Fallback fallback) {
    SentenceEncoder *encoder = NEW(arrays->arena, SentenceEncoder, 1);
    *encoder = read_sentence_encoder(work, arrays, fallback, 1);
    return encoder;
}

const Head pooler_head = {"pooler", read_head, {{"pool", pool}}};
