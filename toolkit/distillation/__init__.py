"""Raw inputs to labelled records, by teachers and by rules. Pretraining takes its teachers from here too."""
