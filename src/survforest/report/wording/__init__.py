"""What a page says: results in, sentences, tables and captions out."""
