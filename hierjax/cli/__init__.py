"""The `hierjax` command. Its flags and outputs are public; these modules are not."""
