"""Each kind of file, as rows of fields. `formats.readers` picks among these."""
