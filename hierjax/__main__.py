"""`python -m hierjax` is the `hierjax` command."""

from hierjax.cli.main import run

if __name__ == "__main__":
    run()
