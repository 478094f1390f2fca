"""The release's number. The packages' metadata reads it from here."""

VERSION = "0.2.0"
