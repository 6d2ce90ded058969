"""A feature pipeline as components of a model file, and back."""

from collections.abc import Iterator

from hierjax.engine.inputs import LARGEST_VALUE
from hierjax.errors import HierjaxError, check_choice
from hierjax.io.component import Component
from hierjax.model import saved_encoder
from hierjax.model.pipeline import Pipeline
from hierjax.model.saved_matrix import matrix_from, matrix_tensors
from hierjax.model.support import NAMED, Support
from hierjax.text.weights import Emphasis

TYPES = (*saved_encoder.TYPES, "projection", "kernel", "emphasis", "constant")


def components(pipeline: Pipeline) -> Iterator[Component]:
    """The steps that the pipeline has, in their order."""
    yield from saved_encoder.components(pipeline.encoder)
    if pipeline.basis is not None:
        yield Component("projection", tensors={"basis": pipeline.basis})
    if pipeline.support is not None:
        yield _kernel_component(pipeline.support)
    if pipeline.emphasis is not None:
        yield Component("emphasis", tensors=vars(pipeline.emphasis))
    yield Component("constant", settings={"value": pipeline.constant})


def _kernel_component(support: Support) -> Component:
    if not isinstance(support.kernel, str):
        raise HierjaxError(
            "a model with a kernel of your own cannot be saved, since a model file holds no code; "
            "name a built-in kernel, or train on your kernel's values with kernel='precomputed'"
        )
    tensors = {} if support.rows is None else matrix_tensors(support.rows)
    return Component("kernel", 1, {"name": support.kernel, "arguments": support.arguments}, tensors)


def pipeline(found: dict[str, Component]) -> Pipeline:
    """The pipeline that the components of a file describe."""
    encoder, features = saved_encoder.encoder(found)
    constant = found["constant"].number("value", int | float, 1 / LARGEST_VALUE, LARGEST_VALUE)
    basis, support, emphasis = None, None, None
    if "projection" in found:
        basis = found["projection"].floats("basis", (features, None))
        features = basis.shape[1]
    if "kernel" in found:
        support = _support(found["kernel"], features)
    if "emphasis" in found:
        columns = found["emphasis"].indices("columns", (None,), range(features))
        emphasis = Emphasis(columns, found["emphasis"].floats("factors", columns.shape))
    return Pipeline(encoder, constant, basis, support, emphasis)


def _support(kernel: Component, features: int) -> Support:
    name, arguments = kernel.setting("name", str), kernel.arguments()
    check_choice("the kernel", name, [*NAMED, "precomputed"])
    if name == "precomputed":
        return Support(name, arguments, None)
    NAMED[name](**arguments)  # raises now, and not at prediction
    return Support(name, arguments, matrix_from(kernel, features))
