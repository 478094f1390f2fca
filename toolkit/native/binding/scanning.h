// The module's functions for training. toolkit.nn.scan calls them.
#pragma once

#include "call.h"

PyObject *scan_kernels(PyObject *module, PyObject *nothing);
PyObject *scans_in_parallel(PyObject *module, PyObject *nothing);
Method scan;
