"""Adds lexical noise to a question, so that n-gram matching against the context does not find its answer."""

import re
from dataclasses import replace
from random import Random

from qarr.augmenting.cloze.thesaurus import SYNONYMS
from qarr.augmenting.cloze.tokens import Token, Tokens, get_lemmas, get_verb_tags, inflect_verb, is_plural, join_tags

_SYNONYM_PROBABILITY = 0.6
_DROP_PROBABILITY = 0.3


def add_noise(tokens: Tokens, rng: Random) -> Tokens:
    """Return `tokens` with random words replaced by synonyms, and random modifiers and first names dropped."""
    noisy_tokens: Tokens = []
    padded_tags = ";" + join_tags(tokens) + ";"
    for index, token in enumerate(tokens):
        is_modifier = re.fullmatch(r"[DGPV]J[JN]|[DG]NN|[XPV;]MM", padded_tags[index : index + 3])
        is_adverb = token.tag == "R" and token.text.endswith("ly")
        if not ((is_modifier or is_adverb) and rng.random() < _DROP_PROBABILITY):
            is_replaced = token.tag in SYNONYMS and rng.random() < _SYNONYM_PROBABILITY
            noisy_tokens.append(_sample_synonym(token, rng) if is_replaced else token)
    return noisy_tokens


def _sample_synonym(token: Token, rng: Random) -> Token:
    """Return a synonym of `token` with the same inflection, or `token` if it has none."""
    word = token.lowercase
    lemma = word if token.tag == "J" else get_lemmas(word).get("VERB" if token.tag == "V" else "NOUN", ("",))[0]
    if lemma not in SYNONYMS[token.tag]:
        return token
    synonym = rng.choice(SYNONYMS[token.tag][lemma])
    if token.tag == "V":
        verb_tags = get_verb_tags(word)
        return inflect_verb(token, "VB" if "VB" in verb_tags else min(verb_tags), synonym) if verb_tags else token
    if token.tag == "N" and is_plural(word):
        from lemminflect import getAllInflections

        synonym = getAllInflections(synonym, upos="NOUN").get("NNS", (token.text,))[0]
    return replace(token, text=synonym)


def break_verbatim_overlap(tokens: Tokens, rng: Random) -> Tokens:
    """Return `tokens` with the last prepositional phrase fronted, or else without one early determiner or modifier.

    Returns an empty list if neither edit applies.
    """
    tags = join_tags(tokens)
    phrase = re.search(r"(?<=[NM])P[DJNMU]+$", tags)
    if phrase and re.match(r"R*[XVR]*[XV]", tags) and tokens[phrase.start()].lowercase != "of":
        return tokens[phrase.start() :] + tokens[: phrase.start()]
    matches = re.finditer(r"(?<=.)(?:[DJ]|[NM](?=[NM]))(?=.)", tags)
    droppable_indices = [match.start() for match in matches if tokens[match.start()].lowercase != "no"]
    if not droppable_indices:
        return []
    drop_index = rng.choice(droppable_indices[:2])
    return tokens[:drop_index] + tokens[drop_index + 1 :]
