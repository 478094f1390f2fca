"""How fast they are. Each side of a comparison runs in a new process, from sides/."""
