"""The `tensorsort` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

import tensorsort as ts
from tensorsort import _files, _large_files, _native, bench
from tensorsort._arguments import INDEX_DTYPES, NAN_RULES
from tensorsort._preview import WIDENED, Preview, widened


def _axis(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither an integer nor 'none'") from None


def _destinations(arguments: argparse.Namespace) -> dict[str, str | None]:
    """Return where each result goes. None is a preview."""
    if arguments.command != "topk":
        return {"values" if arguments.command == "sort" else "indices": arguments.output}
    given = {"values": arguments.values, "indices": arguments.output}
    if None not in given.values() and len(set(map(os.path.realpath, given.values()))) == 1:
        raise ValueError(f"--values and -o are both {arguments.output}; each needs its own file")
    return {name: path for name, path in given.items() if path is not None} or given


def _in_memory(arguments: argparse.Namespace) -> dict[str, NDArray[Any]]:
    if arguments.device is not None:
        ts.choose_device(arguments.backend or "cpu", arguments.device)
    x, axis = _files.load(arguments.file), arguments.axis
    options = {"nan": arguments.nan, "backend": arguments.backend}
    if arguments.command == "sort":
        return {"values": ts.sort(x, axis, descending=arguments.descending, **options)}
    options["index_dtype"] = arguments.index_dtype
    if arguments.command == "argsort":
        return {"indices": ts.argsort(x, axis, descending=arguments.descending, **options)}
    return ts.topk(
        x, arguments.k, axis, largest=arguments.largest, sorted=arguments.sorted, **options
    )._asdict()


def _run_sort(arguments: argparse.Namespace) -> None:
    destinations = _destinations(arguments)
    for destination in destinations.values():
        if destination is not None:
            _files.require_writable(destination)
    if _large_files.needs_dask(arguments, destinations):
        previews = _large_files.run(arguments, destinations)
    else:
        results = _in_memory(arguments)
        previews = {name: Preview.of(results[name]) for name, path in destinations.items() if path is None}
        for name, path in destinations.items():
            if path is not None:
                _save(path, results[name])
    for name, preview in previews.items():
        print(f"{name}: " * (len(previews) > 1) + str(preview))


def _save(destination: str, result: NDArray[Any]) -> None:
    _files.save(destination, widened(result))
    if result.dtype.name in WIDENED:
        note = f"tensorsort: .npy has no {result.dtype.name}, so the same values were written as float32"
        print(note, file=sys.stderr)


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tensorsort", description="Stable, fast sorting of tensors.")
    parser.add_argument("--version", action="version", version=f"tensorsort {ts.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in [
        ("sort", "sort a tensor's values"),
        ("argsort", "find the indices that sort a tensor"),
        ("topk", "find the k largest along an axis, and their indices"),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("file", metavar="FILE", help="FILE.npy, FILE.npz:NAME or FILE.safetensors:NAME")
        command.add_argument(
            "--axis", type=_axis, default=-1, help="the axis, or 'none' to flatten (default -1)"
        )
        if name == "topk":
            command.add_argument("-k", type=int, required=True, metavar="N", help="how many to keep")
            command.add_argument("--smallest", dest="largest", action="store_false", help="keep the smallest")
            command.add_argument(
                "--unsorted", dest="sorted", action="store_false", help="leave them in index order"
            )
            command.add_argument(
                "--values", metavar="OUT.npy", help="write the values; -o writes the indices"
            )
        else:
            command.add_argument("--descending", action="store_true", help="largest first")
        command.add_argument(
            "--nan", choices=list(NAN_RULES), default="largest", help="where NaNs go (default largest)"
        )
        command.add_argument(
            "--backend", choices=_native.known_backends(), help="where to sort (default cpu)"
        )
        command.add_argument(
            "--device",
            type=int,
            metavar="N",
            help="for vulkan, webgpu and metal: its place in `info`, from 0",
        )
        if name != "sort":
            command.add_argument("--index-dtype", choices=INDEX_DTYPES, default="int64", help="default int64")
        command.add_argument(
            "-o", "--output", metavar="OUT.npy", help="write the result; without it, show a preview"
        )
        command.add_argument(
            "--memory-limit",
            metavar="SIZE",
            help="sort a .npy file in chunks, within this much, such as 2GiB",
        )
        command.add_argument("--scheduler", metavar="ADDRESS", help="sort a .npy file on this Dask cluster")
        command.set_defaults(run=_run_sort)
    commands.add_parser("info", help="show the back ends and the instruction set").set_defaults(run=_run_info)
    bench.add_arguments(commands.add_parser("bench", help="run the scoreboard on this machine"))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = _parser().parse_args(argv)
    # Unwind on SIGTERM as on Ctrl-C, so that no partial file stays behind.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except (_files.FileError, TypeError, ValueError, IndexError, MemoryError, RuntimeError) as error:
        print("tensorsort:", *(str(error) or "out of memory").split(), file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
