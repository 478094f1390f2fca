"""What runs this task on the native engine."""

from .._tagging.native import NativeTagger

RUNNER = NativeTagger
