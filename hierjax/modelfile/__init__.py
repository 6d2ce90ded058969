"""A classifier as one file, and back. `docs/model-file.md` specifies the format."""
