"""Does `qarr.extract` score the same on PDF, DOCX and HTML as on plain text?

    python benchmarks/document_formats.py render DATA DIRECTORY      # Needs LibreOffice, reportlab and pyphen.
    python benchmarks/document_formats.py compare DIRECTORY          # Word differences from the source; no model.
    python benchmarks/document_formats.py score DIRECTORY [--model MODEL] [--out FILE]

Every PDF and DOCX has a running header and page numbers. The reportlab PDF is justified and hyphenated, in two columns.
"""

import argparse
import difflib
import html
import json
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean

import qarr
from qarr.documents import load_document
from qarr.metrics.squad import score_squad2

RENDERINGS = {
    "text": ".txt",
    "libreoffice-pdf": ".pdf",
    "libreoffice-docx": ".docx",
    "libreoffice-html": ".html",
    "reportlab-pdf": ".pdf",
    "python-docx": ".docx",
    "template-html": ".html",
}
HEADER = "Confidential"
LABELS_FILE = "labels.json"
_FLAT_ODT = """<?xml version="1.0" encoding="UTF-8"?>
<office:document office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.text"
 xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 xmlns:fo="urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0">
<office:styles><style:default-style style:family="paragraph">
<style:paragraph-properties fo:margin-bottom="0.25cm"/></style:default-style></office:styles>
<office:automatic-styles><style:page-layout style:name="page">
<style:page-layout-properties fo:page-width="21cm" fo:page-height="29.7cm" fo:margin="2cm"/>
<style:header-style><style:header-footer-properties fo:min-height="1cm" fo:margin-bottom="0.5cm"/></style:header-style>
<style:footer-style><style:header-footer-properties fo:min-height="1cm" fo:margin-top="0.5cm"/></style:footer-style>
</style:page-layout></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="page">
<style:header><text:p>{header}</text:p></style:header>
<style:footer><text:p>Page <text:page-number>1</text:page-number></text:p></style:footer>
</style:master-page></office:master-styles>
<office:body><office:text>{body}</office:text></office:body></office:document>"""


def render_dataset(data: str, directory: Path) -> None:
    """Write each passage of `data` in every rendering, and the questions with their document's stem."""
    examples = qarr.load_examples(data, default_split="test")
    contexts = dict.fromkeys(example.context for example in examples)
    stems = {context: f"{index:04}" for index, context in enumerate(contexts)}
    for rendering in RENDERINGS:
        (directory / rendering).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for context, stem in stems.items():
            paragraphs = [" ".join(text.split()) for text in re.split(r"\n\s*\n", context) if text.strip()]
            get_path(directory, "text", stem).write_text(context, encoding="utf-8", newline="")
            write_pdf(paragraphs, get_path(directory, "reportlab-pdf", stem))
            write_docx(paragraphs, get_path(directory, "python-docx", stem))
            body = "\n".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)
            page = f'<!doctype html>\n<meta charset="utf-8">\n<title>{stem}</title>\n{body}\n'
            get_path(directory, "template-html", stem).write_text(page, encoding="utf-8")
            body = "".join(f"<text:p>{html.escape(text)}</text:p>" for text in paragraphs)
            Path(temporary_directory, f"{stem}.fodt").write_text(_FLAT_ODT.format(header=HEADER, body=body), "utf-8")
        paths = sorted(Path(temporary_directory).glob("*.fodt"))
        profile = f"-env:UserInstallation={Path(temporary_directory, 'profile').as_uri()}"
        for format in ("pdf", "docx", "html"):
            options = ["--headless", "--convert-to", format, "--outdir", directory / f"libreoffice-{format}"]
            subprocess.run(["soffice", profile, *options, *paths], check=True, capture_output=True)
    labels = [
        {
            "id": example.id,
            "question": example.question,
            "stem": stems[example.context],
            "answers": [" ".join(answer.texts) for answer in example.answers or ()],
        }
        for example in examples
    ]
    (directory / LABELS_FILE).write_text(json.dumps(labels), encoding="utf-8")


def get_path(directory: Path, rendering: str, stem: str) -> Path:
    return directory / rendering / f"{stem}{RENDERINGS[rendering]}"


def write_pdf(paragraphs: list[str], path: Path) -> None:
    from reportlab.lib.enums import TA_JUSTIFY
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph

    def draw_margins(canvas, document) -> None:
        canvas.setFont("Helvetica", 8)
        canvas.drawString(60, 800, HEADER)
        canvas.drawCentredString(297, 40, f"- {document.page} -")

    style = ParagraphStyle("body", fontName="Times-Roman", spaceAfter=6, alignment=TA_JUSTIFY, hyphenationLang="en_US")
    template = PageTemplate(frames=[Frame(left, 65, 235, 715) for left in (55, 305)], onPage=draw_margins)
    document = BaseDocTemplate(str(path), pageTemplates=[template], invariant=True)
    document.build([Paragraph(html.escape(text), style) for text in paragraphs])


def write_docx(paragraphs: list[str], path: Path) -> None:
    import docx

    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = HEADER
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(str(path))


def compare_words(directory: Path, *, verbose: bool) -> None:
    """Print the number of source words that each rendering's text lacks, and the number of words that it adds."""
    for rendering in RENDERINGS:
        word_count = missing_count = added_count = 0
        for source_path in sorted((directory / "text").iterdir()):
            expected = load_document(source_path).text.split()
            actual = load_document(get_path(directory, rendering, source_path.stem)).text.split()
            word_count += len(expected)
            for tag, start, end, actual_start, actual_end in difflib.SequenceMatcher(
                None, expected, actual
            ).get_opcodes():
                expected_words, actual_words = expected[start:end], actual[actual_start:actual_end]
                if tag != "equal" and (expected_words, actual_words) != ([], [HEADER]):
                    missing_count += len(expected_words)
                    added_count += len(actual_words)
                    if verbose:
                        print(f"  {source_path.stem}: {expected_words} -> {actual_words}")
        print(f"{rendering:18} {word_count:,} words, {missing_count} missing, {added_count} added")


def score_renderings(directory: Path, model: str | None, document_count: int | None) -> dict[str, dict[str, float]]:
    """Print and return each rendering's F1, its difference from plain text, and the number of changed scores."""
    labels = json.loads((directory / LABELS_FILE).read_text(encoding="utf-8"))
    stems = sorted({label["stem"] for label in labels})[:document_count]
    labels = [label for label in labels if label["stem"] in stems]
    questions = list(dict.fromkeys(label["question"] for label in labels))
    results, text_scores = {}, []
    for rendering in RENDERINGS:
        with tempfile.TemporaryDirectory() as output_directory:
            path = Path(output_directory, "answers.jsonl")
            result = qarr.extract(
                questions, [get_path(directory, rendering, stem) for stem in stems], path, model=model
            )
            rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        if result.failures:
            raise SystemExit("\n".join(map(str, result.failures)))
        answers = {(Path(row["document"]).stem, row["question"]): row["answer"] for row in rows}
        scores = [
            score_squad2([answers[label["stem"], label["question"]]], [[text] for text in label["answers"]])[1]
            for label in labels
        ]
        text_scores = text_scores or scores
        f1, difference = fmean(scores), fmean(scores) - fmean(text_scores)
        changed_count = sum(score != text_score for score, text_score in zip(scores, text_scores, strict=True))
        results[rendering] = {"f1": f1, "difference": difference, "changed": changed_count, "count": len(scores)}
        print(f"{rendering:18} F1 {f1:.2f} ({difference:+.2f}); {changed_count} of {len(scores)} changed", flush=True)
    return results


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    render, compare, score = map(steps.add_parser, ("render", "compare", "score"))
    render.add_argument("data")
    for step in (render, compare, score):
        step.add_argument("directory", type=Path)
    compare.add_argument("--verbose", action="store_true", help="Print each difference.")
    score.add_argument("--model")
    score.add_argument("--documents", type=int, help="Score only this many documents.")
    score.add_argument("--out", type=Path, help="Also write the results to this JSON file.")
    args = parser.parse_args()
    if args.step == "render":
        render_dataset(args.data, args.directory)
    elif args.step == "compare":
        compare_words(args.directory, verbose=args.verbose)
    else:
        results = score_renderings(args.directory, args.model, args.documents)
        if args.out:
            args.out.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_benchmark()
