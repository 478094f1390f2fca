#include "sentences.h"

#include <stdlib.h>

// Enough to fill the products' tiles, and few enough that the states stay in the core's cache.
enum { BATCH_WORDS = 256 };
// So many words are looked up together, and their sentences sorted by length, so that a batch's rows end together.
enum { GROUP_WORDS = 4096 };

// The first layer's projection is linear, so a term's embedding can be projected apart from its word's.
static Rows read_term_projections(Work *work, Arrays *arrays, const Backbone *backbone) {
    const Recurrent *layer = &backbone->layers[0];
    Table table = read_table(arrays, "term_embedding.weight", ANY, backbone->embedding.width);
    Rows embedded = zero_rows(work, table.rows + 1, table.width); // the last row stays empty, and gives the bias
    for (int row = 0; row < table.rows; row++)
        add_table_row(work, row_at(embedded, row), &table, row, 1);
    Rows projected = zero_rows(work, embedded.count, layer->projected_width);
    project(work, layer, embedded, projected);
    for (int row = 0; row < table.rows; row++)
        work->kernels->add_scaled(row_at(projected, row), row_at(projected, table.rows), -1, projected.width);
    return some_rows(projected, 0, table.rows);
}

SentenceEncoder read_sentence_encoder(Work *work, Arrays *arrays, Fallback fallback, float spelling) {
    SentenceEncoder encoder = {.backbone = read_backbone(arrays), .spelling = spelling};
    encoder.lexicon = read_lexicon(arrays, &encoder.backbone.embedding, fallback);
    if (has_array(arrays, "term_embedding.weight"))
        encoder.term_projections = read_term_projections(work, arrays, &encoder.backbone);
    return encoder;
}

// A word's input doesn't depend on its context, so it is cached. A frequent word's W x + b is too. That is several
// times as large, and a rare word's would cost more in memory than in arithmetic.
enum { INPUT_CACHE, PROJECTION_CACHE, FREQUENT = 8 };

static Rows embed_words(Work *work, const SentenceEncoder *encoder, const Word *words, int count) {
    return embed(work, &encoder->backbone.embedding, look_up(work, &encoder->lexicon, words, count), encoder->spelling);
}

// A row's last place counts the word's uses.
static void fill_inputs(Work *work, const void *encoder, const Word *words, Rows inputs) {
    for (int first = 0; first < inputs.count; first += BATCH_WORDS) {
        Mark start = mark(work->arena);
        int count = at_most(inputs.count - first, BATCH_WORDS);
        copy_rows(some_rows(inputs, first, count), embed_words(work, encoder, words + first, count));
        release(work->arena, start);
    }
    for (int row = 0; row < inputs.count; row++)
        row_at(inputs, row)[inputs.width - 1] = 0;
}

static void fill_projections(Work *work, const void *context, const Word *words, Rows projected) {
    const SentenceEncoder *encoder = context;
    project(work, &encoder->backbone.layers[0], embed_words(work, encoder, words, projected.count), projected);
}

// A word that is looked up. Without `projected`, its W x + b is still to be worked out.
typedef struct {
    const float *input, *projected;
} Known;

static const Known *looked_up(Work *work, const SentenceEncoder *encoder, Cache *caches, const Word *words, int count) {
    int width = encoder->backbone.embedding.width;
    const float **inputs = cached_rows(work, &caches[INPUT_CACHE], words, count, width + 1, fill_inputs, encoder);

    Known *known = NEW(work->arena, Known, count);
    Word *frequent = NEW(work->arena, Word, count);
    int *places = NEW(work->arena, int, count);
    int frequent_count = 0;
    for (int i = 0; i < count; i++) {
        known[i] = (Known){inputs[i], NULL};
        ++((float *)inputs[i])[width];
    }
    for (int i = 0; i < count; i++) {
        frequent[frequent_count] = words[i];
        places[frequent_count] = i;
        frequent_count += inputs[i][width] >= FREQUENT;
    }
    const float **projected = cached_rows(work, &caches[PROJECTION_CACHE], frequent, frequent_count,
                                          encoder->backbone.layers[0].projected_width, fill_projections, encoder);
    for (int i = 0; i < frequent_count; i++)
        known[places[i]].projected = projected[i];
    return known;
}

// Each word's W x + b, with what its match in the term list adds.
static const float **projections(Work *work, const SentenceEncoder *encoder, const Known *words, const int32_t *terms,
                                 int count) {
    const Recurrent *layer = &encoder->backbone.layers[0];
    const float **inputs = NEW(work->arena, const float *, count);
    int rare = 0;
    for (int i = 0; i < count; i++) {
        inputs[rare] = words[i].input;
        rare += !words[i].projected;
    }
    Rows of_rare = new_rows(work, rare, layer->projected_width);
    project(work, layer, gathered(work, inputs, rare, 0, encoder->backbone.embedding.width), of_rare);

    const float **projected = NEW(work->arena, const float *, count);
    for (int i = 0, next = 0; i < count; i++) {
        projected[i] = words[i].projected ? words[i].projected : row_at(of_rare, next++);
        if (terms[i]) {
            Rows sum = gathered(work, projected + i, 1, 0, layer->projected_width);
            add_to_each(work, sum, row_at(encoder->term_projections, terms[i]));
            projected[i] = sum.data;
        }
    }
    return projected;
}

// A sentence of a group that is looked up.
typedef struct {
    int index, length;
    const Known *words;
    const int32_t *terms;
} Sentence;

static int longer_first(const void *a, const void *b) {
    return ((const Sentence *)b)->length - ((const Sentence *)a)->length;
}

// The first of these sentences, as many as make a batch.
static EncodedBatch encode_batch(Work *work, const SentenceEncoder *encoder, const Sentence *sentences, int left) {
    int *starts = NEW(work->arena, int, left + 1);
    int count = starts[0] = 0;
    for (; count < left && (!count || starts[count] + sentences[count].length <= BATCH_WORDS); count++)
        starts[count + 1] = starts[count] + sentences[count].length;

    int *indices = NEW(work->arena, int, count);
    Known *words = NEW(work->arena, Known, starts[count]);
    int32_t *terms = NEW(work->arena, int32_t, starts[count]);
    for (int i = 0; i < count; i++) {
        indices[i] = sentences[i].index;
        for (int word = 0; word < sentences[i].length; word++) {
            words[starts[i] + word] = sentences[i].words[word];
            terms[starts[i] + word] = sentences[i].terms ? sentences[i].terms[word] : 0;
        }
    }
    Sequences sequences = {starts, count};
    const float **projected = projections(work, encoder, words, terms, starts[count]);
    return (EncodedBatch){indices, terms, sequences, encode_projected(work, &encoder->backbone, projected, sequences)};
}

void encode_sentences(Work *work, const SentenceEncoder *encoder, Cache *caches, Sentences sentences, UseBatch *use,
                      const void *context) {
    for (int first = 0; first < sentences.sequences.count;) {
        Mark group_start = mark(work->arena);
        Sequences group = next_batch(work, sentences.sequences, first, GROUP_WORDS);
        const int *starts = sentences.sequences.starts + first;
        const Known *known = looked_up(work, encoder, caches, sentences.words + starts[0], total_length(group));
        Sentence *sorted = NEW(work->arena, Sentence, group.count);
        for (int i = 0; i < group.count; i++) {
            const int32_t *terms = sentences.terms ? sentences.terms + starts[i] : NULL;
            sorted[i] = (Sentence){first + i, length_of(group, i), known + group.starts[i], terms};
        }
        qsort(sorted, (size_t)group.count, sizeof(Sentence), longer_first);

        for (int done = 0; done < group.count;) {
            Mark batch_start = mark(work->arena);
            EncodedBatch batch = encode_batch(work, encoder, sorted + done, group.count - done);
            use(work, context, batch);
            done += batch.sequences.count;
            release(work->arena, batch_start);
        }
        first += group.count;
        release(work->arena, group_start);
    }
}
