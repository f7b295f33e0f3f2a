"""The `tensorsort` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn, get_args

import tensorsort as ts
from tensorsort import _console, _file_command, _native, _signals
from tensorsort._arguments import INDEX_DTYPES, NAN_RULES
from tensorsort._files import FileError
from tensorsort._statistics import Method, NanPolicy


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Escape control characters: the message can quote file names that a shell's wildcard matched."""
        super().error(_console.printable(message))


def _axis(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither an integer nor 'none'") from None


def _shares(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a number nor several with commas between"
        ) from None


class _AddShares(argparse.Action):
    """One number gives a result without an axis for it, as in Python."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.shares = [*namespace.shares, *values]
        namespace.q = namespace.shares if len(namespace.shares) > 1 else namespace.shares[0]


def _add_quantile_options(command: argparse.ArgumentParser, _: str) -> None:
    command.set_defaults(descending=False, shares=[])
    command.add_argument(
        "-q",
        type=_shares,
        action=_AddShares,
        default=0.5,
        metavar="Q[,Q...]",
        help="from 0 to 1 (default 0.5)",
    )
    command.add_argument("--axis", type=_axis, help="the axis, or 'none' for all (the default)")
    command.add_argument(
        "--method", choices=get_args(Method), default="linear", help="as in NumPy (default linear)"
    )
    command.add_argument(
        "--nan", choices=get_args(NanPolicy), default="propagate", help="what NaNs do (default propagate)"
    )


def _add_order_options(command: argparse.ArgumentParser, name: str) -> None:
    command.add_argument("--axis", type=_axis, default=-1, help="the axis, or 'none' to flatten (default -1)")
    if name == "topk":
        command.add_argument("-k", type=int, required=True, metavar="N", help="how many to keep")
        command.add_argument("--smallest", dest="descending", action="store_false", help="keep the smallest")
        command.add_argument(
            "--unsorted", dest="sorted", action="store_false", help="leave them in index order"
        )
        command.add_argument("--values", metavar="OUT.npy", help="write the values; -o writes the indices")
    else:
        command.add_argument("--descending", action="store_true", help="largest first")
    command.add_argument(
        "--nan", choices=list(NAN_RULES), default="largest", help="where NaNs go (default largest)"
    )


def _run_info(_: argparse.Namespace) -> None:
    print(f"tensorsort {ts.__version__}")
    for name in _native.known_backends():
        try:
            description = _native.describe_backend(name)
        except RuntimeError as error:
            description = f"not available: {str(error).partition('cannot run here: ')[2]}"
        else:
            if name == "cpu":
                description += f", {ts.get_num_threads()} threads"
        print(f"{name:7} {description}")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="tensorsort", description="Stable, fast sorting of tensors.")
    parser.add_argument("--version", action="version", version=f"tensorsort {ts.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in [
        ("sort", "sort a tensor's values"),
        ("argsort", "find the indices that sort a tensor"),
        ("topk", "find the k largest along an axis, and their indices"),
        ("quantile", "find exact quantiles, such as the median"),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(
            run=_file_command.run, k=None, sorted=True, index_dtype="int64", q=None, method=None
        )
        command.add_argument(
            "file",
            metavar="FILE[:NAME]",
            help="a .npy, .npz or .safetensors file, or a model's folder or index; NAME: a tensor or field",
        )
        (_add_quantile_options if name == "quantile" else _add_order_options)(command, name)
        command.add_argument("--backend", choices=_native.known_backends(), help="where to run (default cpu)")
        command.add_argument(
            "--device",
            type=int,
            metavar="N",
            help="for vulkan, webgpu and metal: its place in `info`, from 0",
        )
        if name in ("argsort", "topk"):
            command.add_argument("--index-dtype", choices=INDEX_DTYPES, default="int64", help="default int64")
        command.add_argument(
            "-o",
            "--output",
            metavar="OUT.npy",
            help="write the result (- is standard output); without it, show a preview",
        )
        command.add_argument(
            "--memory-limit",
            metavar="SIZE",
            help="work in chunks, within this much, such as 2GiB",
        )
        command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    commands.add_parser("info", help="show the back ends and the instruction set").set_defaults(run=_run_info)
    bench = commands.add_parser("bench", help="run the benchmark on this machine")
    # The benchmark is a package of its own, which no other command imports.
    if next((word for word in argv if not word.startswith("-")), None) == "bench":
        import_module("tensorsort_bench.command").add_arguments(bench)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        with _signals.unwinding(), _console.checked_output():
            arguments = _parser(argv).parse_args(argv)
            arguments.run(arguments)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (FileError, OSError, TypeError, ValueError, IndexError, MemoryError, RuntimeError) as error:
        _console.report(str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
