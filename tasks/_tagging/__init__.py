"""The tagger that NER and sentiment share: labelled spans of a text."""
