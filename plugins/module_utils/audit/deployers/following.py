"""Follows each deployer to what it deploys, and each deployer in that in turn.

A file, a kustomization or a chart that `discover` finds is a guess: it is judged as it stands only while nothing
deploys it. Once something does, the guess goes, with all that was followed from it.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ...core.document import MalformedError, at
from ...core.errors import KeelsonError, attempt
from ...core.progress import tell
from ...core.threads import each
from ...manifests.documents import Problem
from ...manifests.reading import Read
from ...manifests.remote_charts import NotFetchedError
from ..inputs.documents import Gap, Inputs, check_count, failed_render, file_subject
from ..inputs.files import name_of
from ..inputs.renders import Render, Renders
from ..model.subjects import Subject, is_encrypted
from .application_sets import application_set_renders
from .applications import application_renders
from .clusters import cluster_folders, destination_of
from .context import Context, Deployed, NotHereError, NotYetError, Repository
from .flux_kustomizations import kustomization_renders, takes_a_secret
from .flux_releases import release_renders

DEPLOYERS: dict[tuple[str, str], Callable[[Context], Iterator[Deployed]]] = {
    ("argoproj.io", "Application"): application_renders,
    ("argoproj.io", "ApplicationSet"): application_set_renders,
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): kustomization_renders,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): release_renders,
}
_UNSETTLED = "Deployers that deploy one another keep taking it up and dropping it."
_ELSEWHERE = (NotFetchedError, NotHereError)
_MAX_VISITS = 4  # One chart can serve several levels of an app of apps.


@dataclass(eq=False, repr=False)
class _Batch:
    """The objects of one render, or of one file."""

    scope: str
    guess: Path | None = None
    parent: _Batch | None = None
    render: Render | None = None
    deployer: str = ""  # This is the identity of the deployer that it stands for.
    is_private: bool = False
    is_dropped: bool = False
    subjects: list[Subject] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    failure: str = ""  # Its deployer is not judged, for this reason.

    def lineage(self) -> Iterator[_Batch]:
        batch: _Batch | None = self
        while batch:
            yield batch
            batch = batch.parent

    def gaps(self, deployer: Subject | None) -> Iterator[Gap]:
        if self.render:
            subject = deployer or file_subject(self.render.name)
            yield from [Gap(subject, self.failure)] if self.failure else ()
            yield from (Gap(subject, text, "VALUE_UNKNOWN") for text in self.render.unknown_values)

    @property
    def reads(self) -> Collection[Path]:
        return self.render.reads if self.render else ()

    @property
    def visits(self) -> int:
        names = [(batch.render.name, batch.render.is_remote) for batch in self.lineage() if batch.render]
        return names.count(names[0])

    @property
    def is_live(self) -> bool:
        return not any(batch.is_dropped for batch in self.lineage())


@dataclass(repr=False)
class _Following:
    owner: _Batch  # It holds for as long as this batch does.
    errors: list[KeelsonError]


class Follower:
    def __init__(
        self, inputs: Inputs, renders: Renders, repository: Repository, is_excluded: Callable[[Path], bool]
    ) -> None:
        self._inputs, self._renders, self._repository, self._is_excluded = inputs, renders, repository, is_excluded
        self._batches = [_Batch("", subjects=inputs.subjects)]
        self._numbers = count()
        self._files: dict[Path, _Batch] = {}
        self._followed: dict[str, _Following] = {}
        self._identities: dict[Subject, str] = {}
        self._cluster_of: Callable[[str], str] = lambda _file: ""

    def uncovered(self, paths: Iterable[Path]) -> list[Path]:
        """Returns those that are neither deployed nor a guess."""
        covered = {path for batch in self._batches for path in (batch.reads if batch.deployer else [batch.guess])}
        return [path for path in paths if path not in covered]

    def add_files(self, files: dict[Path, list[Read]]) -> None:
        for path, read in files.items():
            subjects, problems = self._inputs.sort_out(read, "paths", "")
            self._files[path] = _Batch("", path, subjects=subjects, problems=problems)
        self._batches += self._files.values()
        plain = (subject for batch in self._batches for subject in batch.subjects if not subject.scope)
        self._cluster_of = cluster_folders([subject for subject in plain if is_deployer(subject)])

    def add_guesses(self, guesses: dict[Path, Render]) -> None:
        """Also brings back the files that nothing deploys any more."""
        self._batches += [replace(self._files[path], is_dropped=False) for path in self.uncovered(self._files)]
        self._run([_Batch(f"{render.source} {render.name}", path, render=render) for path, render in guesses.items()])

    def follow(self, *, is_last: bool = False) -> None:
        """Until all kustomizations are built, releases wait, and so does a deployer for an object that it names."""
        passes = [(False, True), (False, False), (True, True), (True, False)] if is_last else [(False, True)]
        while any(self._follow_once(with_releases=releases, may_wait=may_wait) for releases, may_wait in passes):
            pass

    def finish(self, folders: Sequence[Path]) -> None:
        inputs = self._inputs
        for path in self.uncovered([*folders, *self._files]):
            inputs.gaps.append(Gap(file_subject(name_of(path, self._renders.root)), _UNSETTLED))
        inputs.subjects = [subject for batch in self._batches for subject in batch.subjects]
        inputs.problems += [problem for batch in self._batches for problem in batch.problems]
        deployers: dict[str, Subject] = {}
        for subject in filter(is_deployer, inputs.subjects):
            inputs.followed.add(subject)
            deployers.setdefault(self._identity(subject), subject)
        for identity, subject in deployers.items():
            self._report(subject, self._followed[identity].errors)
            if is_encrypted(subject):
                inputs.gaps.append(Gap(subject, "Some of its own fields are encrypted.", "VALUE_UNKNOWN"))
        for batch in self._batches:
            inputs.gaps += batch.gaps(deployers.get(batch.deployer))

    def _report(self, deployer: Subject, errors: Sequence[KeelsonError]) -> None:
        for error in errors:
            if isinstance(error, MalformedError):
                cause = f"has the {deployer.kind} {deployer.name}, which cannot be rendered. {str(error).rstrip('.')}"
                self._inputs.problems.append(Problem(*deployer.place_of(()), cause))
            else:
                self._inputs.gaps.append(Gap(deployer, str(error)))

    def _follow_once(self, *, with_releases: bool, may_wait: bool) -> bool:
        """Follows the deployers that are new, and returns whether there was any."""
        index: dict[tuple[str, str], list[Subject]] = defaultdict(list)
        for subject in (subject for batch in self._batches for subject in batch.subjects):
            index[subject.kind, subject.name].append(subject)
        followed_before, planned = len(self._followed), list[_Batch]()
        for batch, subject in self._pending(with_releases=with_releases):
            context = Context(
                subject, self._repository, self._renders, self._is_excluded, index, may_wait, batch.is_private
            )
            planned += self._plan(context, batch)
        has_followed = len(self._followed) > followed_before
        self._drop_guesses(planned)
        self._forget_dropped()
        self._run([batch for batch in planned if batch.is_live])
        return has_followed

    def _pending(self, *, with_releases: bool) -> Iterator[tuple[_Batch, Subject]]:
        for batch in self._batches:
            for subject in filter(is_deployer, batch.subjects):
                if self._identity(subject) not in self._followed and (with_releases or subject.kind != "HelmRelease"):
                    yield batch, subject

    def _plan(self, context: Context, parent: _Batch) -> list[_Batch]:
        deployer, identity = context.deployer, self._identity(context.deployer)
        try:
            planned = attempt(lambda: list(DEPLOYERS[deployer.group, deployer.kind](context)))
        except NotYetError:
            return []
        entries = [planned] if isinstance(planned, KeelsonError) else planned
        self._followed[identity] = _Following(parent, [entry for entry in entries if isinstance(entry, KeelsonError)])
        scope = destination_of(deployer) or self._home_of(deployer)
        is_private = parent.is_private or takes_a_secret(at(deployer.value, "spec"))
        renders = (entry for entry in entries if isinstance(entry, Render))
        return [_Batch(scope, None, parent, render, identity, is_private) for render in renders]

    def _drop_guesses(self, planned: Sequence[_Batch]) -> None:
        """A deployer that manages its own folder takes the place of the guess that it came from."""
        guesses = {batch.guess: batch for batch in self._batches if batch.guess}
        for batch in planned:
            for guess in filter(None, map(guesses.get, batch.reads if batch.is_live else ())):
                if guess in batch.lineage():
                    batch.parent, self._followed[batch.deployer].owner = None, batch
                guess.is_dropped = True

    def _forget_dropped(self) -> None:
        self._batches = [batch for batch in self._batches if batch.is_live]
        self._followed = {identity: entry for identity, entry in self._followed.items() if entry.owner.is_live}

    def _run(self, batches: Sequence[_Batch]) -> None:
        check_count(self._inputs.renders + sum(bool(batch.render) for batch in (*self._batches, *batches)))
        each(self._fill, batches)
        for batch, number in zip(batches, self._numbers):
            for subject in batch.subjects:
                subject.render = f"render {number}"
        self._batches += batches

    def _fill(self, batch: _Batch) -> None:
        render = batch.render
        if render is None:
            return
        if batch.visits > _MAX_VISITS:
            batch.problems = [Problem(render.name, None, "deploys itself again and again, under ever new settings")]
            return
        read = attempt(render.run)
        tell(f"The audit has rendered {render.name}.")
        if not isinstance(read, KeelsonError):
            batch.subjects, batch.problems = self._inputs.sort_out(read, render.source, batch.scope, render)
        elif isinstance(read, _ELSEWHERE) or render.is_remote or render.unknown_values:
            batch.failure = str(read)
        else:
            batch.problems = [failed_render(render, read)]

    def _home_of(self, deployer: Subject) -> str:
        return deployer.scope or self._cluster_of(deployer.document.file)

    def _identity(self, deployer: Subject) -> str:
        """An object that several renders of one cluster make is one deployer."""
        if deployer not in self._identities:
            place = [self._home_of(deployer), deployer.kind, deployer.namespace, deployer.name]
            self._identities[deployer] = json.dumps([*place, deployer.value.get("spec")], sort_keys=True)
        return self._identities[deployer]


def is_deployer(subject: Subject) -> bool:
    return (subject.group, subject.kind) in DEPLOYERS
