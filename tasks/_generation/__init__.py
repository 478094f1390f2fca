"""The text generator that translation, summarization and captioning share."""
