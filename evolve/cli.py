"""The command line: arguments in, a call to the public API, an exit status out."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import evolve

from .errors import EvolveError, InputError, is_disk_full, nearest
from .settings import ADJUSTABLE, Settings, flag, names_in

Arguments = dict[str, Any]
FIT_SETTINGS = ["model", "metric", "repeats", "train_partition", "out"]
REPEATABLE = ("initial", "missing", "drop", "categorical", "numeric", "text")
READING_FLAGS = {
    "missing": "one more spelling of a missing value",
    "decimal": "'.' or ',' (default: from the file)",
    "encoding": "such as cp1252 or utf-16",
    "dates": "dmy, mdy or ymd, for dates like 01/02/2024 (default: from the file)",
    "header": "yes or no (default: from the file)",
    "sheet": "the sheet of a workbook (default: the one with the columns)",
}
DATA_FLAGS = {
    "task": "regression or classification (default: from the target's values)",
    "drop": "a column to leave out",
    "categorical": "a column to take as categories",
    "numeric": "a column to take as numbers",
    "text": "a column to take as free text",
    "folds": "how many, or loo (default: 5, and one hold-out above 20,000 rows)",
    "group": "a column whose rows stay on one side of every split, or none to split at random",
    "order": "a column of dates or numbers, or 'rows'; the latest rows are held out",
    **READING_FLAGS,
}


def _run(arguments: Arguments) -> None:
    evolve.run_config(**arguments, progress=sys.stdout)


def _fit(arguments: Arguments) -> None:
    data_options = {name: arguments.pop(name) for name in DATA_FLAGS}
    evolve.fit(**arguments, data_options=data_options, progress=sys.stdout)


def _paramsearch(arguments: Arguments) -> None:
    evolve.paramsearch(**arguments, progress=sys.stdout)


def _resume(arguments: Arguments) -> None:
    evolve.resume(**arguments, progress=sys.stdout)


def _replay(arguments: Arguments) -> None:
    evolve.replay(**arguments, progress=sys.stdout)


def _predict(arguments: Arguments) -> None:
    from .prediction_file import check_destination, write_predictions

    data, out = Path(arguments["data"]), arguments["out"]
    check_destination(out, [data])
    run = evolve.load(arguments["run"], arguments["predict"])
    check_destination(out, map(Path, run.manifest.sources))
    reading = {name: arguments[name] for name in READING_FLAGS if arguments[name]}
    count = write_predictions(run.predict_in_parts(data, arguments["best"], **reading), out)
    if out:
        print(f"Wrote {count:,} predictions to {out}", file=sys.stderr)


def _status(arguments: Arguments) -> None:
    from .store.files import to_json
    from .watching.overview import status_lines

    if arguments["json"]:
        print(to_json(evolve.status(arguments["run"])), end="")
    else:
        print(*status_lines(evolve.load(arguments["run"])), sep="\n")


def _report(arguments: Arguments) -> None:
    out = arguments["out"]
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}, but the report is an HTML file. End it in .html.")
    report = evolve.load(arguments["run"]).report()
    print(f"Wrote {report.save(out)}", *(f"- {f.headline}" for f in report.findings), sep="\n")


def _ensemble(arguments: Arguments) -> None:
    from .watching.summary import ensemble_lines, test_lines

    run = evolve.select_ensemble(**arguments)
    members = run.ensemble.members if run.ensemble else []
    lines = ensemble_lines(run) or ["The ensemble is off: the best individual predicts alone."]
    print(*lines, *(f"  {m.weight:.3f}  {m.name}" for m in members), *test_lines(run), sep="\n")


def _configs(arguments: Arguments) -> None:
    from .config import bundled_configs, find_config

    if arguments["name"]:
        print(find_config(arguments["name"]).read_text(encoding="utf-8"), end="")
        return
    for name, path in bundled_configs().items():
        title = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        print(f"{name:<18}{title}")


def _add_settings(parser: argparse.ArgumentParser, names: Sequence[str]) -> None:
    groups: dict[str, Any] = {}
    for item in (item for item in fields(Settings) if item.name in names):
        title, description = item.metadata["group"], item.metadata["description"]
        is_switch, also = item.default is False, item.metadata["also"]
        if item.default is not None and not is_switch and "(default" not in description:
            description += f" (default: {item.default})"
        groups[title] = groups.get(title) or parser.add_argument_group(title)
        names_of_flag = [flag(item.name), *([f"--{also}"] if also else [])]
        if is_switch:
            groups[title].add_argument(
                *names_of_flag, action="store_const", const=True, help=description
            )
        else:
            _add_flag(groups[title], names_of_flag, description)


def _add_flag(parser: argparse.ArgumentParser, names: list[str], description: str) -> None:
    action = "store"
    if names[0] in map(flag, REPEATABLE):
        action, description = "append", f"{description}; may be repeated"
    parser.add_argument(*names, metavar="X", action=action, help=description)


def _add_flags(parser: argparse.ArgumentParser, flags: dict[str, str]) -> None:
    for name, description in flags.items():
        _add_flag(parser, [flag(name)], description)


def _parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="evolve",
        description=evolve.__doc__,
        epilog="Try: evolve run two_bands",
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True, dest="verb")

    def command(action: Callable[[Arguments], None], summary: str) -> argparse.ArgumentParser:
        name = action.__name__.lstrip("_")
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    run = command(_run, "evolve the config in a YAML or JSON file")
    paramsearch = command(_paramsearch, "try every combination of a config's choices")
    paramsearch.add_argument("--folds", metavar="N", help="cross-validate with N folds, or loo")
    paramsearch.add_argument(
        "--search-type", "--search_type", default="grid", help="grid (default), random or genetic"
    )
    for searcher in (run, paramsearch):
        searcher.add_argument("config", metavar="CONFIG", help="a path or a bundled name")
        searcher.epilog = "All that follows -- is the command, as in: -- python f.py --lr {rate}"

    fit = command(_fit, "evolve models for a table, a text column, images or graphs")
    fit.add_argument(
        "data", metavar="DATA", help="a CSV, Excel or Parquet file, or a folder or archive"
    )
    fit.add_argument("--target", metavar="COLUMN", help="the column of a table to predict")
    fit.add_argument("--valid", metavar="DATA", help="rows to select on (default: cross-validate)")
    fit.add_argument(
        "--test", metavar="DATA", help="rows that are scored only at the end, or a share like 0.2"
    )
    _add_flags(fit, DATA_FLAGS)

    for starter in (run, paramsearch, fit):
        starter.add_argument(
            "--set",
            metavar="KEY=VALUE",
            dest="assignments",
            action="append",
            default=[],
            help="change a dotted key of the config; the value is YAML",
        )
    every = [item.name for item in fields(Settings)]
    _add_settings(run, every)
    _add_settings(paramsearch, [name for name in every if name not in ("folds", "strategy")])
    _add_settings(fit, [*ADJUSTABLE, *names_in("search"), *FIT_SETTINGS])

    resume = command(_resume, "go on with a run; limits count from its start")
    predict = command(_predict, "predict new rows with a run's ensemble")
    ensemble = command(_ensemble, "select a run's ensemble again")
    status = command(_status, "show where a live or finished run stands")
    replay = command(_replay, "train a new model along the schedule of a run's best")
    _add_settings(replay, ["seed", *names_in("slots"), "out"])
    report = command(_report, "write a run's report as one HTML file")
    report.add_argument("--out", metavar="FILE", type=Path, help="(default: RUN/report.html)")
    for reader in (resume, predict, ensemble, status, replay, report):
        reader.add_argument("run", metavar="RUN", help="a run folder")
    status.add_argument("--json", action="store_true", help="print it for a program to read")
    resume.add_argument(
        "--retry-failed", action="store_true", help="train failed individuals again"
    )
    _add_settings(resume, ADJUSTABLE)
    for each in (run, paramsearch, resume):
        each.add_argument(
            "--accept-edits", action="store_true", help="go on although your code has changed"
        )
    predict.add_argument(
        "data", metavar="DATA", help="a table, images or graphs, like those used in training"
    )
    predict.add_argument("--out", metavar="FILE", type=Path, help="a CSV file (default: print)")
    predict.add_argument("--best", action="store_true", help="use the best individual alone")
    _add_flags(predict, READING_FLAGS)
    _add_settings(predict, ["predict"])
    _add_settings(ensemble, ["ensemble", "ensemble_size"])

    configs = command(_configs, "list the bundled configs, or print one")
    configs.add_argument("name", metavar="NAME", nargs="?")
    return parser, commands.choices


def _dispatch(argv: Sequence[str] | None) -> None:
    parser, commands = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    takes_command = words[:1] in (["run"], ["paramsearch"])
    end = words.index("--", 2) if takes_command and "--" in words[2:] else len(words)
    namespace, unknown = parser.parse_known_args(words[:end])
    arguments = vars(namespace)
    name, action = arguments.pop("verb"), arguments.pop("action")
    if end < len(words):
        if arguments["command"]:
            raise InputError("The command is given twice. Keep --command, or what follows --.")
        command = words[end + 1 :]
        arguments["command"] = command[0] if len(command) == 1 and " " in command[0] else command
    if unknown:
        flags = re.findall(r"--[\w-]+", commands[name].format_usage())
        advice = nearest(unknown[0].partition("=")[0], flags)
        if not unknown[0].startswith("-"):
            advice = "A flag takes one value or, if it is a switch, none."
            advice += " Put -- before a command." if takes_command else ""
        raise InputError(f"'evolve {name}' does not take {unknown[0]}. {advice}")
    action(arguments)
    sys.stdout.flush()


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _dispatch(argv)
    except EvolveError as error:
        print(f"evolve: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt as interruption:
        return getattr(interruption, "exit_status", 128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader has left; keep Python from flushing to it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        full = is_disk_full(error)
        advice = "Make room, then resume: no finished work is lost." if full else "Check the path."
        place = f"{error.filename}: " if error.filename else ""
        print(f"evolve: {place}{error.strerror or error}. {advice}", file=sys.stderr)
        return 1 if full else 2
    return 0
