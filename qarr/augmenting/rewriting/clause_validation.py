"""Validation of a reordered clause: detects a misparsed subject, or an answer that cannot fill the gap."""

from itertools import pairwise

from qarr.augmenting.lexicon import DO_FORMS, TEMPORAL, UNITS, USUALLY_VERBS, load_lexicon, parse_word_set
from qarr.augmenting.rewriting import skip_reasons
from qarr.augmenting.rewriting.articles import is_team_name
from qarr.augmenting.rewriting.clauses import Clause, find_stranded_preposition
from qarr.augmenting.rewriting.questions import Question
from qarr.augmenting.rewriting.skip_reasons import SkipError
from qarr.augmenting.rewriting.tokens import (
    BOUNDARY,
    Tokens,
    create_token,
    find_head_index,
    get_last_token,
    get_tag,
    get_token,
    get_word,
    has_word,
)
from qarr.augmenting.rewriting.verbs import has_verb

_MARGIN_WORDS = parse_word_set("over behind ahead trailing")


def validate_clause(question: Question, clause: Clause, answer: Tokens) -> None:
    """Raise `SkipError` if `clause` is probably a misparse of `question`, or `answer` does not fit its gap."""
    if _is_subject_truncated(clause):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if question.is_quantitative and (_has_embedded_clause(clause) or _has_doubtful_article(clause.subject)):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if question.is_quantitative and (_is_unlike_comparison(clause) or _has_second_verb(question, clause)):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if _is_count_without_gap(question, clause) or _is_split_prepositional_phrase(question):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)
    if has_word(question.wh_phrase, ("points",)) and has_word(clause.subject, _MARGIN_WORDS):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "The Otters behind the Owls were 7 points"
    if get_last_token(question.wh_phrase).word == "apart" and clause.verbs[0].word in ("is", "was"):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "Apart" needs a plural subject.
    is_date = get_word(question.wh_phrase, 0) in ("year", "years", "date") and not question.is_quantitative
    if (
        is_date
        and clause.head_verb is BOUNDARY
        and has_verb(clause.subject)
        and not has_word(clause.subject, ("time", "that"))
    ):
        raise SkipError(skip_reasons.UNCLEAR_STRUCTURE)  # "21 tourists taken hostage were on 4 May"
    is_existential_choice = question.has_options and clause.subject[0].word == "there" and not question.preposition
    if is_existential_choice and not question.is_quantitative and not _is_counted_by_existential(clause, answer):
        raise SkipError(skip_reasons.ANSWER_MISMATCH)  # "There were more industry"


def _is_subject_truncated(clause: Clause) -> bool:
    """Return whether the subject of `clause` ends inside a phrase, as in "the game to be" or "the team after he"."""
    last_token = clause.subject[-1]
    return len(clause.subject) > 1 and (
        (
            last_token.tag in ("preposition", "conjunction")
            and (bool(clause.complement) or has_word(clause.subject, ("more",)))
        )
        or last_token.word in ("be", "he", "she", "they")
        or (last_token.word in ("the", "a") and not last_token.text.isupper())
    )


def _has_embedded_clause(clause: Clause) -> bool:
    """Return whether the subject of `clause` has absorbed a clause: "the Otters after Ruiz scored | were"."""
    for token, next_token in pairwise(clause.subject):
        if token.word in TEMPORAL and (next_token.is_name or next_token.tag == "pronoun"):
            return not has_word(clause.subject, ("between",))
        if token.tag == "auxiliary" and not has_word(clause.subject, ("that", "who", "which", "when", "where")):
            return True
    return False


def _is_unlike_comparison(clause: Clause) -> bool:
    """Return whether `clause` compares unlike phrases: "Lee's run was longer than Ruiz", "won more than lose"."""
    words = [token.word for token in clause.complement]
    marker_index = next((index for index, word in enumerate(words) if word in ("than", "compared")), None)
    if marker_index is None:
        return False
    standard = clause.complement[marker_index + 1 + (words[marker_index] == "compared") :]
    if clause.head_verb is not BOUNDARY:
        return get_word(standard, 0) in ("lose", "win", "make", "miss")
    is_attribute = any(
        token.tag == "possessive" or token.word in ("'", "of", "male", "female") for token in clause.subject
    )
    is_bare = all(token.is_name for token in standard) or (len(standard) == 1 and standard[0].is_plural)
    return is_attribute and is_bare


def _has_second_verb(question: Question, clause: Clause) -> bool:
    """Return whether the verb of `clause` is doubtful, because an adjacent or coordinated token is also a verb."""
    if question.remainder[0].word not in DO_FORMS:
        return False
    verb, next_token = clause.head_verb, get_token(clause.complement, 0)
    if verb.is_noun and next_token.is_base and next_token.word in USUALLY_VERBS - {"last"} | {"span"}:
        return True  # "Did the run go for"
    if get_last_token(clause.subject).word == "lay":  # "Did Ana lay claim"
        return True
    return any(
        token.word == "and" and other_token.is_base and other_token.word in USUALLY_VERBS and not other_token.is_past
        for token, other_token in pairwise(clause.complement[:4])
    )


def _is_count_without_gap(question: Question, clause: Clause) -> bool:
    """Return whether a count follows a copula that has a predicate already: "he was 5 towns a governor"."""
    wh_phrase = question.wh_phrase
    if not question.is_quantitative or clause.head_verb is not BOUNDARY or question.preposition:
        return False
    if has_word(wh_phrase, ("points",)) and get_last_token(wh_phrase).word in _MARGIN_WORDS:
        return has_word(clause.subject, ("of",))  # "The Otters of the Owls were 1 point ahead"
    is_count = len(wh_phrase) == 1 and wh_phrase[0].word not in UNITS | {"times"}
    return (
        is_count
        and get_tag(clause.complement, 0) == "determiner"
        and find_stranded_preposition(clause.complement) is None
    )


def _is_split_prepositional_phrase(question: Question) -> bool:
    """Return whether reordering would detach "of" from its noun: "in a span | of how many years"."""
    return get_word(question.preposition, 0) == "of" and get_last_token(question.prefix).tag == "open"


def _has_doubtful_article(subject: Tokens) -> bool:
    """Return whether `subject` is "the" and a singular name, often an error: "the Pittsburgh", "the Ottoman"."""
    if len(subject) != 2 or subject[0].word != "the" or not subject[1].text.istitle() or subject[1].is_plural:
        return False
    name = subject[1]
    is_common_noun = (
        name.word in load_lexicon().nouns
        and not name.word.endswith("an")
        and not is_team_name(create_token(name.word + "s"))
    )
    return not (is_common_noun or name.word.endswith(("sh", "ch", "ese", "s")))


def _is_counted_by_existential(clause: Clause, answer: Tokens) -> bool:
    """Return whether `answer` is a plural noun that can follow "there were more of"."""
    return get_word(clause.complement, 1) == "of" and answer[find_head_index(answer)].is_plural
