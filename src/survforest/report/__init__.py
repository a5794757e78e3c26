"""The HTML report. `study` computes it, `wording` says it, and `figures` and `page` draw it."""
