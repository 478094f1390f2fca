"""A fourth argument is the beam."""

import sys
from functools import partial

from timing import time_prediction

import toolkit

if __name__ == "__main__":
    settings = {"beam": int(sys.argv[4])} if len(sys.argv) > 4 else {}
    time_prediction(lambda folder: partial(toolkit.load(folder).predict, **settings))
