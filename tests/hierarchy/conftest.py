from tests.examples import unoptimised  # noqa: F401
