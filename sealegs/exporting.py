"""`sealegs export`."""

import logging
import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import torch

from curriculum.errors import InputError
from policies.graph import step_of
from sealegs.demonstrations import showing
from sealegs.run_folder import Stored, output_path, write_whole


@dataclass(frozen=True)
class Exported:
    file: Path
    inputs: dict[str, list[int]]
    """Each one's shape, after the batch."""
    outputs: list[str]

    def table(self) -> str:
        shapes = ", ".join(f"{name} ({', '.join(map(str, ['N', *shape]))})" for name, shape in self.inputs.items())
        lines = [f"{self.file} maps {shapes} to {' and '.join(self.outputs)}."]
        lines += (
            [] if "memory" in self.inputs else ["It acts as the policy file has learned to, and adapts no further."]
        )
        return "\n".join([*lines, "The task's own controller, the IK and the limiter are not in it."])


def export(
    run: str | Path,
    *,
    onnx: str | Path,
    demo: str | Path | None = None,
    task: str | None = None,
    algo: str | None = None,
) -> Exported:
    """Write a policy's step, with its normaliser and memory, to the file `onnx`. A `demo` is shown to it first."""
    path, stored = output_path(onnx, (".onnx",)), showing(Stored.open(run, task, algo, to_run=bool(demo)), demo)
    step = step_of(stored.adapter(), stored.policy.header.algo, stored.policy.header.signature[0])
    if not find_spec("onnxscript"):
        raise InputError("Exporting needs ONNX's libraries. Install them: pip install 'sealegs[onnx]'")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    batch = torch.export.Dim("N")
    with warnings.catch_warnings():
        # They are about torch's own internals.
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            step.eval(),
            tuple(step.inputs.values()),
            input_names=list(step.inputs),
            output_names=step.outputs,
            dynamic_shapes=(({0: batch},) * len(step.inputs),),
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    # The exporter notes each node's line of source, with this machine's paths.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    write_whole(path, model.SerializeToString())
    return Exported(path, {name: list(each.shape[1:]) for name, each in step.inputs.items()}, step.outputs)
