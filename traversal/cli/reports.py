"""Prints what the store holds, what a look at it has found, and what a command did to it."""

import itertools
from collections.abc import Sequence

from pydantic import BaseModel
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from traversal.cli import figures
from traversal.cli.text import format_spend, join_nonempty, location, position, safe_text, short_path
from traversal.consolidation.policy import Policy
from traversal.ingest import Problem, Report
from traversal.results import (
    Context,
    DocumentSummary,
    Done,
    Fact,
    Facts,
    Forgotten,
    ModuleStatus,
    Remembered,
    Scratchpad,
    Shown,
    ShownDerived,
    ShownLink,
    Slept,
    StoreStatus,
)
from traversal.text import words
from traversal.text.words import counted

_LISTED_PER_CAUSE = 5
_LISTED_PER_OMISSION = 3
_LISTED_MASKED = 10
_LINK_VERBS = {"out": "links to", "in": "linked from", "both": "linked with"}
_LEARNED_ORIGINS = ("use", "model")

_LINE_CHARACTERS = 300


class Documents(BaseModel):
    """The list that `documents` prints, as one JSON object."""

    documents: list[DocumentSummary]


class Modules(BaseModel):
    """The result of `modules list`, wrapped so that `--json` prints an object."""

    modules: list[ModuleStatus]


def sync_report(out: Console, report: Report) -> None:
    """Print what `add`, `sync` or `remove` changed, what the modules now hold, and what could not be read."""
    if report.read or report.unchanged:
        out.print(f"Read {counted(report.read, 'file')}; {report.unchanged:,} unchanged.")
    counts = {"added": report.added, "updated": report.updated, "removed": report.removed}
    changes = [f"{count:,} {change}" for change, count in counts.items() if count]
    if changes:
        out.print(f"Documents: {', '.join(changes)}.")
    if report.embedded:
        out.print(f"Embedded {counted(report.embedded, 'passage')}.")
    if report.questions:
        out.print(f"Wrote {counted(report.questions, 'question seed')}.")
    out.print(safe_text(_totals(report)))
    skipped_paths = {problem.path for problem in report.skipped}
    _print_problems(out, f"Skipped {len(skipped_paths):,}:", report.skipped)
    _print_problems(out, "Read, with problems:", report.problems)
    _print_masked(out, report.masked)
    just_masked = {(masked.path, masked.cause) for masked in report.masked}
    _print_omissions(out, [one for one in report.left_out if (one.path, one.cause) not in just_masked])


def _print_masked(out: Console, masked: Sequence[Problem]) -> None:
    """Print the first places at which a secret was masked."""
    if not masked:
        return
    out.print(f"Masked passwords or keys on {counted(len(masked), 'line')}:", style="yellow")
    for path, own in itertools.islice(itertools.groupby(masked, lambda one: one.path), _LISTED_MASKED):
        lines = ", ".join(str(one.line) for one in own if one.line)
        out.print(safe_text(f"  {short_path(path)}{':' if lines else ''}{words.shorten(lines, 60)}"), soft_wrap=True)
    if (unlisted := len({one.path for one in masked}) - _LISTED_MASKED) > 0:
        out.print(f"  and in {counted(unlisted, 'more file')} (--json lists them)", style="dim")


def _print_omissions(out: Console, omissions: Sequence[Problem]) -> None:
    """Print a line for each kind of content that was left out on purpose, with the first files that have it."""
    paths_by_kind: dict[str, list[str]] = {}
    for omission in omissions:
        paths_by_kind.setdefault(omission.cause, []).append(short_path(omission.path))
    if omissions:
        out.print("Left out:", style="dim")
    for kind, paths in paths_by_kind.items():
        others = len(paths) - _LISTED_PER_OMISSION
        listed = ", ".join(paths[:_LISTED_PER_OMISSION]) + (f" and {others:,} more" if others > 0 else "")
        out.print(safe_text(f"  {kind} in {listed}", "dim"), soft_wrap=True)


def _totals(report: Report) -> str:
    """Say how many documents, passages and links the report's modules now hold."""
    if not report.modules:
        return "The store is empty."
    documents = counted(report.documents, "document")
    passages = counted(report.passages, "passage")
    links = counted(report.links, "link")
    if report.links_without_page:
        links += f" and {report.links_without_page:,} without a page"
    return f"{', '.join(report.modules)}: {documents}, {passages}, {links}."


def _print_problems(out: Console, heading: str, problems: Sequence[Problem]) -> None:
    """Print problems grouped by cause, with only the first few of each, so that one cause cannot bury the rest."""
    if not problems:
        return
    places_by_cause: dict[str, list[str]] = {}
    for problem in problems:
        place = short_path(problem.path)
        if problem.line:
            place += f":{problem.line}"
        places_by_cause.setdefault(problem.cause, []).append(place)
    out.print(heading, style="yellow")
    for cause, places in places_by_cause.items():
        for place in places[:_LISTED_PER_CAUSE]:
            out.print(safe_text(f"  {place}: {cause}"), soft_wrap=True)
        unlisted = len(places) - _LISTED_PER_CAUSE
        if unlisted > 0:
            out.print(f"  and {unlisted:,} more like that (--json lists them)", style="dim")


def shown(out: Console, result: Shown) -> None:
    """Print the passages that `show` looked up, with their links and whatever was derived from them."""
    for hit in result.passages:
        out.print(Text(f"{hit.passage}  ") + location(hit), soft_wrap=True)
        if hit.context:
            out.print(safe_text(f"under: {hit.context}", "dim"))
        out.print(safe_text(f"{hit.text}\n"))
    for link in result.links:
        _print_link(out, link)
    for item in result.derived:
        _print_derived(out, item)


def _print_link(out: Console, link: ShownLink) -> None:
    target = f"{link.document} ({link.passage})" if link.document else "no page"
    strength = f" (strength {link.strength:.2f})" if link.origin in _LEARNED_ORIGINS else ""
    out.print(safe_text(f"{_LINK_VERBS[link.direction]} {target}: {link.label}{strength}"))


def _print_derived(out: Console, item: ShownDerived) -> None:
    """Print a derived item, such as a saved answer or a summary, with its reasoning and its sources."""
    out.print(safe_text(f"\n{item.id}  {item.kind}: {item.text}", "bold") + safe_text(f" {item.answer or ''}"))
    provenance = f"from {', '.join(item.sources)}"
    if item.runs:
        provenance += f"; given by {counted(len(item.runs), 'run')}, last {item.runs[-1]} at {item.used}"
    references = [f"see {related}" for related in item.related]
    for line in [*item.reasoning, provenance, *references]:
        out.print(safe_text(f"    {line}", "dim"))


def documents(out: Console, listing: Documents) -> None:
    """Print one line for each document, under the name of its module."""
    for module, of_module in itertools.groupby(listing.documents, lambda document: document.module):
        out.print(safe_text(module, "bold"))
        for document in of_module:
            size = f"{document.passages} {'passage' if document.passages == 1 else 'passages'}"
            title = "" if document.title in document.document else document.title
            details = ", ".join(filter(None, (title, str(document.date or ""), size)))
            out.print(safe_text(f"  {document.document}  ") + safe_text(details, "dim"))
    if not listing.documents:
        out.print("No documents.")


def done(out: Console, result: Done) -> None:
    """Print the message of a command that has nothing else to report."""
    out.print(safe_text(result.message))


def remembered(out: Console, episode: Remembered) -> None:
    """Print the id and module of a new episode. Print nothing if there was nothing new to store."""
    if episode.id:
        out.print(safe_text(f"Remembered as {episode.id} in {episode.module}."))


def context(out: Console, result: Context) -> None:
    """Print an agent's working memory with its lines unwrapped, ready to go into a prompt."""
    out.print(safe_text(result.text), soft_wrap=True)


def scratchpad(out: Console, pad: Scratchpad) -> None:
    """Print the scratchpad's notes as a list, marking those that record a failure."""
    for note in pad.notes:
        marker = "FAILED: " if note.failed else ""
        out.print(safe_text(f"- {marker}{note.text}"))


def slept(out: Console, result: Slept) -> None:
    """Print what `sleep` summarised, split, compressed and forgot, or after a dry run what it would have."""
    if result.facts_written or result.facts_ended:
        out.print(f"Wrote {counted(result.facts_written, 'standing fact')}, and ended {result.facts_ended:,}.")
    if result.summarised:
        verb = "Would summarise" if result.dry_run else "Summarised"
        periods = words.shorten(", ".join(result.summarised), 200)
        out.print(f"{verb} {len(result.summarised):,}: {periods}")
    if result.split:
        verb = "Would split off" if result.dry_run else "Split off"
        out.print(safe_text(f"{verb} {', '.join(result.split)}."))
    for compression in result.compressed:
        figures.interference(out, compression)
    _print_forgotten(out, result)
    if result.usage:
        spent = format_spend(result.usage, has_chat_model=True)
        stopped = f"; stopped by the limit on {result.stopped_by}" if result.stopped_by else ""
        out.print(f"Made {counted(result.linked, 'link')}; spent {spent}{stopped}.")


def _print_forgotten(out: Console, result: Slept) -> None:
    verb = "Would forget" if result.dry_run else "Forgot"
    links = counted(len(result.forgotten_links), "learned link")
    answers = counted(len(result.forgotten_answers), "saved answer")
    runs = counted(len(result.forgotten_runs), "old run")
    out.print(f"{verb} {links}, {answers}, {runs}.")
    if result.dry_run:
        for item in result.forgotten_links + result.forgotten_answers:
            out.print(safe_text(f"  {item}"))


def status(out: Console, store: StoreStatus) -> None:
    """Print an overview of the store: its size, what it has learned, its models, settings and modules."""
    sizes = f"format {store.format}, {store.bytes / 1e6:,.1f} MB, {counted(store.runs, 'run')}"
    out.print(safe_text(f"Store: {store.store} ({sizes})"), soft_wrap=True)
    out.print(f"Learned: {counted(store.saved_answers, 'saved answer')}, {counted(store.learned_links, 'link')}")
    out.print(safe_text(f"Navigator: {store.model or 'local'}\nEmbedder: {store.embedder or 'none yet'}"))
    out.print(f"Languages: {'multilingual' if store.multilingual else 'English'}")
    for name, is_downloaded in store.local_models.items():
        state = "ready" if is_downloaded else "will be downloaded when first needed"
        out.print(safe_text(f"  {name}: {state}", "dim"))
    settings = [f"{name} {value}" for name, value in store.settings.items() if value != {}]
    out.print(safe_text(f"Settings: {', '.join(settings)}\n"))
    modules(out, store)


def modules(out: Console, listing: Modules | StoreStatus) -> None:
    """Print each module with its size and policy, and the paths that it was read from."""
    for module in listing.modules:
        out.print(safe_text(module.name, "bold") + safe_text(f": {_describe_module(module)}"))
        for path in module.paths:
            out.print(safe_text(f"  {path}", "cyan"), soft_wrap=True)
    if not listing.modules:
        out.print("It is empty; `traversal add PATH` reads a folder.")


def _describe_module(module: ModuleStatus) -> str:
    """List a module's size, its current compression, and the parts of its policy that differ from the default."""
    facts = [counted(module.documents, "document"), counted(module.passages, "passage")]
    if module.local_only:
        facts.append("local-only")
    for version in module.versions:
        if version.number == module.version:
            facts.append(f"version {version.number} ({version.share:.0%} of its words)")
    default_policy = Policy()
    for name, value in module.policy.items():
        if value != getattr(default_policy, name):
            facts.append(f"{name} {value}")
    return ", ".join(facts)


def facts(out: Console, listing: Facts) -> None:
    """Print the facts under their subjects, each with its span of time and its source."""
    for (speaker, subject), group in itertools.groupby(listing.facts, lambda fact: (fact.speaker, fact.subject)):
        out.print(safe_text(join_nonempty(": ", speaker or "", subject.capitalize()), "bold"))
        rows = Table.grid(padding=(0, 2))
        for fact in group:
            text = safe_text(fact.text, "dim" if fact.later else "")
            rows.add_row(fact.id, text + safe_text(f"\n{_provenance(fact)}", "dim") + position(fact.source))
        out.print(Padding(rows, (0, 0, 0, 2), expand=False))
    if not listing.facts:
        out.print("No standing facts. They come from what `remember` stores, and from chat logs.")


def _provenance(fact: Fact) -> str:
    span = f"{'since' if fact.status == 'current' else 'stated'} {fact.since}" if fact.since else "undated"
    if fact.status == "ended":
        span = f"{fact.since or 'undated'} until {fact.until or 'later'}, ended by {fact.later[0]}"
    elif fact.later:
        span += f", may be overtaken by {', '.join(fact.later[:3])}"
    quote = words.shorten(fact.source.quote, _LINE_CHARACTERS)
    is_reworded = fact.author not in (None, "user") and fact.text != quote
    return f'{span}; from "{quote}" in ' if is_reworded else f"{span}; in "


def found(out: Console, result: Forgotten) -> None:
    """Print all that is on a topic."""
    said = [
        f"{join_nonempty(', ', one.module, str(one.date or ''), one.speaker or '')}: {one.quote}"
        for one in result.episodes
    ]
    lists = {"message": said, "fact": result.facts, "past question": result.questions, "note": result.notes}
    lists |= {"metadata value": result.metadata, "earlier message": result.histories}
    for name, lines in lists.items():
        if lines:
            out.print(counted(len(lines), name), style="bold")
        for line in lines:
            out.print(Padding(safe_text(words.shorten(line, _LINE_CHARACTERS)), (0, 0, 0, 2), expand=False))


def outcome(out: Console, result: Forgotten) -> None:
    """Say whether it was erased."""
    if result.is_empty:
        out.print(safe_text(f"Nothing was found on “{result.topic}”. Try other words, or see `traversal facts`."))
    else:
        out.print("Erased." if result.erased else "Nothing was erased; --yes erases all of this.")
