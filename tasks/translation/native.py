"""What runs this task on the native engine."""

from .._generation.native import NativeGenerator

RUNNER = NativeGenerator
