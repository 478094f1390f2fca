// A tagger's spans as the records that users get, with those of a term list. tasks/_tagging/native.py calls these.
#pragma once

#include "texts.h"

Method index_terms, span_records;
