"""Labels as they leave: exports, releases and whole projects."""
