// The kinds of head that the engine runs. The tasks' native.py files call their methods.
#pragma once

#include "texts.h"

enum { MOST_METHODS = 4 };

typedef struct {
    const char *name;
    // What it returns is each method's context.
    const void *(*read)(Work *work, Arrays *arrays, Fallback fallback);
    struct {
        const char *name;
        Method *run;
    } methods[MOST_METHODS];
} Head;

extern const Head tagger_head, generator_head, reader_head, pooler_head;
