"""Readers of tables of examples, one file for each format. All end in `examples.Examples`."""
