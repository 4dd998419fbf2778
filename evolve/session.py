"""One stretch of running: the lock, the signals and the pool around the loop."""

import shlex
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import cloudpickle

from .commands.arguments import located
from .errors import EvolveError, InputError, Interrupted, in_file, one_line
from .finishing import save_report, save_test_outcome
from .functions import Function, describe, unpickle
from .limits import Clock, DefaultTimeout
from .loop import Loop
from .objectives import Loader
from .plugins import Data
from .pool.family import STOP_SIGNALS
from .pool.jobs import Pool
from .pool.slots import visible_gpus
from .pools import open_pool
from .records import Result
from .run import Run
from .settings import Settings, is_from_python, names_in
from .space import Space
from .starting import initial, restart
from .starting.constraints import constraint_of, refuse_forbidden
from .starting.continuing import checked_code, continued, with_data_as_read
from .starting.file_prints import as_now
from .store import Manifest, RunFolder, State
from .strategies import Constraint
from .watching.overview import idleness_of, overview
from .watching.progress import Progress
from .watching.summary import summary


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Every write is atomic, so a signal may raise anywhere."""
    deaf_until = 0.0

    def stop(number: int, _: object) -> None:
        nonlocal deaf_until
        # `timeout` and shells often deliver a signal twice. Let the first one tidy up.
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + 3
            raise Interrupted(number)

    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
                if not under_nohup:
                    restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _pickled_if_possible(function: Function) -> bytes | None:
    try:
        return cloudpickle.dumps(function)
    except Exception:
        return None


def _saved_function(folder: RunFolder, role: str) -> bytes:
    if pickled := folder.read_pickled(role):
        return pickled
    raise InputError(
        f"The {role} of {folder.shown} could not be saved. "
        f"Call evolve.search again with out={folder.shown!r}."
    )


@dataclass
class Session:
    """The functions here were passed in Python, so a manifest cannot hold them."""

    progress: Progress
    objective: Function | None = None
    predict: Function | None = None
    constraint: Function | None = None
    retry_failed: bool = False
    accept_edits: bool = False
    writes_report: bool = True
    clock: Clock = field(default_factory=Clock)

    def start(self, manifest: Manifest, data: Data | None, source: str) -> Run:
        """Begin a run, or go on with the same one if `out` already holds it."""
        out = manifest.settings.out
        folder = RunFolder(out) if out else None
        if folder:
            folder.check_usable()
        old = folder.earlier_manifest() if data and folder else None
        if old and (as_read := with_data_as_read(old, manifest)):
            self.progress.say(f"Data      as evolve {old.versions['evolve-hpo']} read and split it")
            manifest, data = as_read, None
        for line in data.summary if data else []:
            self.progress.say(line)
        pickled = self._pickled_objective(manifest)
        with in_file(source):
            allows = constraint_of(manifest, self.constraint)
        with ExitStack() as stack:
            pool, slots = self._open_pool(
                stack, manifest, folder, source, pickled, not self.predict
            )
            if not (folder and folder.holds_run):
                starts = restart.starts if manifest.settings.path_to_population else initial.starts
                with in_file(source):
                    found = manifest.starts or starts(manifest, allows, self.progress.say)
                manifest = replace(manifest, starts=found)
                # An objective that cannot be loaded leaves no folder behind.
                pool.start(manifest.settings.timeout or DefaultTimeout().seconds)
            folder = folder or RunFolder.new(Path(source).stem)
            stack.enter_context(folder.locked())
            if folder.holds_run:
                manifest = continued(folder, manifest, self.accept_edits, self.progress.say)
                refuse_forbidden(folder, manifest, allows)
            if data:
                folder.write_data(data.training, data.test)
            if self.objective:
                folder.write_pickled("objective", pickled)
            if self.constraint:
                folder.write_pickled("constraint", _pickled_if_possible(self.constraint))
            return self._run(folder, manifest, allows, pool, slots)

    def replay(self, old: RunFolder, manifest: Manifest) -> Run:
        """A new run, with the data and the Python objective that `old` has saved."""
        data = None
        if manifest.settings.model:
            test = old.read_test_data() if manifest.has_test_rows else None
            data = Data(manifest.facts, old.read_data(), test, {}, [], [], "")
        elif is_from_python(manifest.settings.function):
            saved, advice = _saved_function(old, "objective"), "Follow schedule.json yourself."
            self.objective = unpickle("objective", saved, manifest.folders, advice)
        return self.start(manifest, data, f"{old.path.name}-replay")

    def without_absent_gpus(self, settings: Settings) -> Settings:
        """A run that chose its GPUs may have been copied to a machine that has none."""
        if settings.gpus in (None, "-1") or settings.ray or visible_gpus():
            return settings
        self.progress.say(f"The run had gpus {settings.gpus}, but none is visible. The CPU trains.")
        return replace(settings, gpus=None)

    def resume(self, folder: RunFolder, manifest: Manifest) -> Run:
        with ExitStack() as stack:
            stack.enter_context(folder.locked())
            pickled = None
            if manifest.settings.model:
                folder.read_data()  # name a damaged copy now, not in every individual's log
                if manifest.has_test_rows:
                    folder.read_test_data()
            else:
                if is_from_python(manifest.settings.function):
                    pickled = _saved_function(folder, "objective")
                code = as_now(manifest.code, manifest.settings, manifest.folders)
                code = checked_code(folder, manifest, code, self.accept_edits)
                manifest = replace(manifest, code=code)
            if is_from_python(manifest.settings.constraint):
                saved = _saved_function(folder, "constraint")
                advice = f"Start the search again with out={folder.shown!r}."
                self.constraint = unpickle("constraint", saved, manifest.folders, advice)
            with in_file(folder.shown):
                allows = constraint_of(manifest, self.constraint)
            refuse_forbidden(folder, manifest, allows)
            pool, slots = self._open_pool(stack, manifest, folder, folder.shown, pickled)
            return self._run(folder, manifest, allows, pool, slots)

    def _pickled_objective(self, manifest: Manifest) -> bytes | None:
        try:
            return cloudpickle.dumps(self.objective) if self.objective else None
        except Exception as error:
            if manifest.settings.workers == 0:
                return None
            raise InputError(
                f"The objective cannot be sent to workers ({describe(error)}). "
                "Create that object inside the objective, or pass workers=0."
            ) from None

    def _open_pool(
        self,
        stack: ExitStack,
        manifest: Manifest,
        folder: RunFolder | None,
        source: str,
        pickled: bytes | None,
        checks_predict: bool = False,
    ) -> tuple[Pool, list[str]]:
        settings = manifest.settings
        given = (self.objective if settings.workers == 0 else None) or pickled
        code = {} if self.accept_edits else as_now(manifest.code, settings, manifest.folders)
        loader = Loader(
            source, settings, manifest.folders, manifest.facts, given, checks_predict, code
        )
        stack.enter_context(_stopping_on_signals())
        pool, slots = open_pool(stack, manifest, loader, folder, self.progress.say_once)
        return stack.enter_context(closing(pool)), slots

    def _earlier(self, folder: RunFolder) -> tuple[dict[str, Result], State]:
        results = folder.read_results(self.progress.say, verify=True)
        state = folder.read_state(self.progress.say)
        ends = [result.finished for result in results.values()]
        self.clock.carry_over(max([state.seconds, *ends]))
        # After an end with no success at all, going on can only mean that the cause was mended.
        is_mended = state.ended_by and all(result.has_failed for result in results.values())
        if self.retry_failed or is_mended:
            results = {name: result for name, result in results.items() if not result.has_failed}
        return results, state

    def _announce(self, folder: RunFolder, manifest: Manifest, slots: list[str], done: int) -> None:
        settings, say = manifest.settings, self.progress.say
        say(f"Run       {folder.shown}" + (f", with {done} earlier results" if done else ""))
        if settings.command:
            with in_file(folder.shown):
                say(
                    f"Command   {one_line(shlex.join(located(settings.command, manifest.folders)))}"
                )
        limits = [settings.limits_in_words]
        if settings.strategy == "grid":
            limits.append(f"grid of {Space(manifest.config).size:,.0f} configs")
        elif all(getattr(settings, name) is None for name in names_in("limits")):
            limits.append("the default; the time left is estimated after the first result")
        say(f"Limits    {', '.join(filter(None, limits))}")
        if settings.strategy == "pbt":
            genes = Space(manifest.config).genes
            for label, perturbs in [("Perturbed", True), ("Frozen", False)]:
                keys = dict.fromkeys(g.place.key for g in genes if g.place.perturbs == perturbs)
                if keys or perturbs:
                    say(f"{label:<10}{one_line(', '.join(keys)) or 'none: mark one perturb: true'}")
        say("Slots     " + "\n          ".join(slots))

    def _run(
        self,
        folder: RunFolder,
        manifest: Manifest,
        allows: Constraint,
        pool: Pool,
        slots: list[str],
    ) -> Run:
        say = self.progress.say
        folder.write_manifest(manifest)
        results, state = self._earlier(folder)
        earlier = len(results)
        self._announce(folder, manifest, slots, earlier)
        loop = Loop(folder, manifest, allows, (results, state), pool, self.clock, self.progress)
        try:
            with self.progress:
                loop.run()
        except Interrupted:
            self._conclude(Run(folder))
            raise
        except EvolveError:
            self._report(Run(folder))
            raise
        del loop, results  # the run is about to be read again
        run = Run(folder, self.predict)
        save_test_outcome(run)
        if len(run.records) == earlier:
            say("This run had already finished, so nothing was trained.")
        self._conclude(run)
        return run

    def _conclude(self, run: Run) -> None:
        self.progress.say("\n".join(summary(run)))
        if idle := idleness_of(run, overview(run)):
            self.progress.say(f"Slots     {idle.headline} {idle.advice}")
        self._report(run)

    def _report(self, run: Run) -> None:
        if self.writes_report and save_report(run, self.progress.say):
            self.progress.say(f"Report    {Path(run.store.shown, run.store.report.name)}")
