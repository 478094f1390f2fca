// Hashed features of a plain word's spelling, as in toolkit.text.features.
#pragma once

#include "pieces.h"

enum { FEATURES = 6, FEATURE_ROWS = 8192 };

// The table of zlib's CRC-32.
typedef struct {
    uint32_t remainders[256];
} Crc;

Crc new_crc(void);
// Rows of the feature table: the shape and the count of pieces, then two prefixes and two suffixes.
void find_features(const Crc *crc, Word word, int pieces, int32_t features[FEATURES]);
