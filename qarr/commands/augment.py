"""`augment`: build the dataset for a second round of pretraining."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qarr.augmenting.cloze import make_cloze
from qarr.augmenting.dataset_writer import AugmentedRow, write_dataset
from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.augmenting.rewritten_examples import REWRITE_TARGETS, generate_rewritten_examples
from qarr.augmenting.unanswerable_examples import generate_unanswerable_pairs
from qarr.commands.options import accept_options, build_config
from qarr.datasets.config import DatasetConfig
from qarr.datasets.passages import has_question_split
from qarr.datasets.source_types import get_pretraining_split
from qarr.datasets.sources import find_local_path
from qarr.errors import QarrError
from qarr.examples import Example, sample_in_order
from qarr.runs.directory import open_run_directory, read_run
from qarr.runs.hashing import hash_examples, hash_values
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.storage import write_record
from qarr.templates import DEFAULT_TEMPLATE, Template, TemplateSource, load_template
from qarr.text.exclusion import remove_overlapping_text
from qarr.text.fingerprints import create_fingerprints
from qarr.text.overlap import find_overlapping_pairs
from qarr.validation import check_choice, check_range

if TYPE_CHECKING:
    from qarr.augmenting.paraphrasing.paraphraser import Paraphraser

log = logging.getLogger("qarr")

SOURCES_FILE = "sources.json"
_PREVIEW_COUNT = 3  # For each kind of generated row.

type _Row = tuple[str, Example | None, Example]  # The kind, the source example and the example.


@accept_options(ParaphraseConfig, DatasetConfig)
def augment(
    data: Any = None,
    *,
    ratio: float = 0.25,
    template: TemplateSource = DEFAULT_TEMPLATE,
    ask: str = "tail",
    cloze: int = 0,
    unanswerable: float = 0.0,
    passages: Any = (),
    exclude: Any = (),
    limit: int | None = None,
    seed: int = 42,
    out: PathLike | None = None,
    **options: Any,
) -> Run:
    """Write the source questions, rewritten copies, paraphrases and cloze questions as one Arrow dataset.

    Args:
        data: One source or a list of sources, labelled or plain text. The default is $QARR_DATA, or "drop".
        ratio: The number of rewritten copies, as a fraction of the source questions.
        template: The name, file or `Template` that renders each row's input and target.
        ask: What a rewritten copy asks for: "tail" or "answer".
        cloze: The number of cloze questions to generate from the text of `data` and `passages`.
        unanswerable: The number of unanswerable copies, as a fraction of the source and cloze questions.
        passages: One or more further sources of text for cloze questions.
        exclude: One or more test sets (the dev split, if there are splits). Overlapping questions and text are removed.
        limit: The size of a random sample of the source questions.
        seed: The seed of all sampling.
        out: The run directory. The default, in ./runs, is named after the settings.
        **options: `paraphrase`, the maximum number of paraphrases of each source question, with `paraphrase_generator`,
            `paraphrase_prompt`, `paraphrase_encoder`, `paraphrase_similarity`, `device` and `precision`, which have the
            meaning of the command-line options. Also the fields of `DatasetConfig`, as in `load_examples`.

    Returns:
        The finished run, whose directory is the dataset. Its result holds `rows`, `counts`, `skipped` and `excluded`,
        and in `generators` the models that paraphrased any of its rows.

    Raises:
        QarrError: An option or a source is invalid, no row can be generated, or `out` holds another run.
    """
    check_range("ratio", ratio, 0, 1)
    check_range("cloze", cloze, 0)
    check_range("unanswerable", unanswerable, 0, 1)
    check_range("limit", limit, 0)
    check_choice("ask", ask, REWRITE_TARGETS)
    template, config = load_template(template), build_config(DatasetConfig, options)
    paraphraser = _create_paraphraser(build_config(ParaphraseConfig, options))
    datasets, text_sources = [], list(list_sources(passages))
    generators: list[str] = []
    for source in list_sources(os.environ.get("QARR_DATA") or "drop" if data is None else data):
        has_text = config.is_unlabelled_text(source)
        has_questions = not has_text or has_question_split(source, config.split, config.columns, config.encoding)
        if has_text and (cloze or not has_questions):
            text_sources.append(source)
        if has_questions:
            datasets.append(replace(config, split=get_pretraining_split(source, config.split)).load_examples(source))
            generators += source_run.result.get("generators", ()) if (source_run := read_augment_run(source)) else ()
    if text_sources and not cloze:
        raise QarrError(f"{text_sources[0]} has passages but no questions. Add --cloze N to generate N from them.")
    id_counts: Counter[str] = Counter()
    examples = [_assign_unique_id(example, id_counts) for example in chain.from_iterable(datasets)]
    texts = [example.context for example in examples] if cloze else []
    texts += [text for source in text_sources for text in config.load_passages(source)]
    examples, texts, excluded_counts = _apply_exclusions(examples, list(dict.fromkeys(texts)), exclude, config)
    labelled = [example for example in examples if example.answers is not None]
    originals = sample_in_order(labelled, limit, seed)
    if not originals and not cloze:
        raise QarrError("The data has no labelled question. Add --cloze N to generate N from the passages.")
    if paraphraser and not originals:
        raise QarrError("--paraphrase needs labelled source questions, and there are none. Remove the option.")
    settings: dict[str, Any] = {"data": hash_examples(originals), "passages": hash_values(texts)}
    settings["template"] = template.to_record()
    settings |= {"excluded": excluded_counts} if any(excluded_counts.values()) else {}
    settings |= {"ratio": float(ratio), "ask": ask, "cloze": cloze, "seed": seed}
    settings |= {"unanswerable": float(unanswerable)} if unanswerable else {}
    settings |= paraphraser.settings if paraphraser else {}
    with open_run_directory("augment", settings, out) as run:
        if not run.is_complete:
            reasons = (issue.reason for dataset in datasets for issue in dataset.notes)
            skipped = Counter(reason for reason in reasons if reason.startswith("skipped"))
            skipped += Counter({"no answer given": len(examples) - len(labelled)})
            paraphrases = paraphraser.generate_pairs(originals, seed, run.path, skipped) if paraphraser else ()
            rows: Iterable[_Row] = chain(
                (("original", example, example) for example in originals),
                (("qarr", *pair) for pair in generate_rewritten_examples(originals, ratio, ask, seed, skipped)),
                (("paraphrase", *pair) for pair in paraphrases),
                (("cloze", None, example) for example in (make_cloze(texts, cloze, seed) if cloze else ())),
            )
            rows = _assign_row_ids(rows, id_counts)
            if unanswerable:
                rows = _append_unanswerable_rows(rows, id_counts, unanswerable, seed)
            counts, previews = _write_rows(rows, template, run.path)
            # A cloze row's passage may be an excerpt, and a test set must be checked against the whole text.
            write_record(run.path / SOURCES_FILE, {"passages": [], "fingerprints": create_fingerprints(texts)})
            if counts["cloze"] < cloze:
                log.warning("The text gave only %d of the %d requested cloze questions", counts["cloze"], cloze)
            result = {"rows": counts.total(), "counts": counts, "skipped": skipped, "excluded": excluded_counts}
            if paraphraser and counts["paraphrase"]:
                generators.append(paraphraser.generator_id)
            elif paraphraser:
                log.warning("No paraphrase passed the filters. Check --paraphrase-generator and --paraphrase-prompt")
            result |= {"generators": sorted(set(generators))} if generators else {}
            # Unlike the `data` setting, it does not depend on `seed`, so reports can merge repeats of a second round.
            result["source_hash"] = hash_values([hash_examples(labelled), str(len(originals))])
            run.save_result(result | {"template": template.name, "shown": previews})
    return run.to_run()


def read_augment_run(source: Any) -> Run | None:
    """Return the finished `augment` run that the data source `source` names, or None."""
    path = find_local_path(source)
    run = read_run(path) if path else None
    return run if run and run.kind == "augment" else None


def _create_paraphraser(config: ParaphraseConfig) -> "Paraphraser | None":
    if not config.paraphrase:
        return None
    from qarr.augmenting.paraphrasing.paraphraser import Paraphraser  # It imports torch.

    return Paraphraser(config)


def _assign_row_ids(rows: Iterable[_Row], id_counts: Counter[str]) -> Iterator[_Row]:
    for kind, source, example in rows:
        yield kind, source, example if kind == "original" else _assign_unique_id(example, id_counts)


def _append_unanswerable_rows(rows: Iterable[_Row], id_counts: Counter[str], ratio: float, seed: int) -> Iterator[_Row]:
    """Yield `rows`, and then unanswerable copies of `ratio` of the original and cloze rows."""
    sources = []
    for kind, source, example in rows:
        if kind in ("original", "cloze"):
            sources.append(example)
        yield kind, source, example
    count = round(ratio * len(sources))
    pairs = list(generate_unanswerable_pairs(sources, count, seed))
    if len(pairs) < count:
        log.warning("The passages gave only %d of the %d requested unanswerable questions", len(pairs), count)
    yield from _assign_row_ids((("unanswerable", *pair) for pair in pairs), id_counts)


def _write_rows(rows: Iterable[_Row], template: Template, directory: Path) -> tuple[Counter[str], list[dict[str, Any]]]:
    """Write `rows`, and return the row counts by kind and a few previews."""
    counts = Counter({"original": 0, "qarr": 0, "cloze": 0})
    previews: list[dict[str, Any]] = []

    def generate_rows() -> Iterator[AugmentedRow]:
        for kind, source, example in rows:
            counts[kind] += 1
            if kind != "original" and counts[kind] <= _PREVIEW_COUNT:
                previews.append(
                    {"kind": kind, "before": source and _format_pair(source), "after": _format_pair(example)}
                )
            yield AugmentedRow(example, (source or example).id, kind)
        if not counts.total():
            raise QarrError("No question could be generated from this text. Cloze questions need English prose.")

    write_dataset(generate_rows(), template, directory)
    return counts, previews


def _apply_exclusions(
    examples: list[Example], texts: list[str], exclude: Any, config: DatasetConfig
) -> tuple[list[Example], list[str], dict[str, int]]:
    """Return `examples` and `texts` without what overlaps a passage of `exclude`, and the counts of what is removed."""
    if not (sources := list_sources(exclude)):
        return examples, texts, {"questions": 0, "paragraphs": 0}
    excluded_texts = [text for source in sources for text in replace(config, split="dev").load_passages(source)]
    contexts = list(dict.fromkeys(example.context for example in examples))
    excluded_contexts = {contexts[index] for index, _ in find_overlapping_pairs(contexts, excluded_texts)}
    kept_examples = [example for example in examples if example.context not in excluded_contexts]
    kept_texts, paragraph_count = remove_overlapping_text(texts, excluded_texts)
    if (examples or texts) and not (kept_examples or kept_texts):
        raise QarrError("All of the data overlaps the excluded test passages. Use other text for the second round.")
    return kept_examples, kept_texts, {"questions": len(examples) - len(kept_examples), "paragraphs": paragraph_count}


def list_sources(sources: Any) -> Sequence[Any]:
    """Return `sources` as a sequence of data sources. A list of rows or examples is a single source."""
    is_sequence = isinstance(sources, list | tuple)
    return sources if is_sequence and not (sources and isinstance(sources[0], dict | Example)) else [sources]


def _assign_unique_id(example: Example, id_counts: Counter[str]) -> Example:
    """Suffix an id that is already in `id_counts`: sources may share ids, and duplicate ids fail to load."""
    unique_id = example.id
    while id_counts[unique_id]:
        id_counts[example.id] += 1
        unique_id = f"{example.id}-{id_counts[example.id]}"
    id_counts[unique_id] = 1
    return example if unique_id == example.id else replace(example, id=unique_id)


def _format_pair(example: Example) -> dict[str, str]:
    return {"question": example.question, "answer": "; ".join(example.answers[0].texts) if example.answers else ""}
