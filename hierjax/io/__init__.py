"""Reading examples and taxonomies from files, and writing files."""
