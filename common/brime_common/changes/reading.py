"""One answer's main finding: the claim of the sort asked for that stands out the most."""

import re
from collections import defaultdict

from brime_common.changes.candidates import Candidate
from brime_common.changes.claims import Claim
from brime_common.changes.questions import Question, Sort
from brime_common.changes.sentences import Sentence, lazy, sentences
from brime_common.changes.words import NEGATION, STANCES, figures, stems, word_set, words
from brime_common.fields.citations import URL

_SENTENCES_WEIGHED = 10
_SENTENCES_READ = 6
_MOST_ALIKE = 30  # sentences searched for one figure, which keeps the search linear
_DENIALS = {"no", "not", "t", "cannot", "none", "nobody", "unable", "impossible", "insufficient", "unknown"}
_DENIALS |= {"premise", "clarify", "clarification"}
_NO_ANSWER = re.compile(
    r"(?:can ?not|can't|could not|couldn't|unable to|not (?:able|possible) to|impossible to) (?:\w+ ){0,2}"
    r"(?:determin|giv|provid|find|found|comput|calculat|locat|confirm|answer|identif|verif|establish|say)"
    r"|no (?:\w+,? ){0,3}(?:data|information|count|figure)\b|insufficient (?:data|evidence|information)"
    r"|(?:is|are) (?:not available|unknown)|do(?:es)? not (?:contain|provide|say)"
    r"|^(?:[^,.]{0,80}, )?(?:there (?:is|are|was|were|ha(?:s|ve) been) no |no (?!\W)|none\b|nobody)"
    r"|\bpremise|\bclarif"
)
_INTRODUCES = re.compile(r"(?: (?:is|was|were|are|at|to|been)|[:=]) (?:\w+ly |about )?$")
_ACTS = re.compile(
    r"\W*$|(?: \([^()]*\))?,? (?:is|was|has|had|will|now|still|currently|[a-z]+(?:s|ed)|won|led)\b"
)
_TAKES_OVER = re.compile(r" (?:now|is now|t(?:ook|akes) over|will (?:succeed|replace|take over))\b")
_CONTRAST = re.compile(
    r"^(?:However|While|Although|But|If)\b|alternative|depending on|will (?:succeed|replace|take over)"
)
_CONCEDES = re.compile(r"(?:While|Although) [^,]*")
_OPERATOR = re.compile(r" (?:[-+×÷/=] |– [^=]*=)")
_PAST = re.compile(r"(?i)\b(?:previous|former|earlier|prior|last (?:year|month|week|quarter)|ago\b|until)")


class Reading:
    def __init__(self, body: str, question: Question) -> None:
        self._body = body
        self._question = question
        self._candidates: dict[Sort, list[Candidate]] = {}
        self.sentences = sentences(body, question)

    @lazy
    def words(self) -> set[str]:
        return word_set(URL.sub("", self._body) if "://" in self._body else self._body)

    @lazy
    def refusal(self) -> Sentence | None:
        """The opening sentence, if it says that it has no answer, or that there is none."""
        for sentence in self.sentences[:1]:
            if not _DENIALS.isdisjoint(sentence.words) and _NO_ANSWER.search(sentence.text.lower()):
                return sentence
        return None

    @lazy
    def main(self) -> Candidate | None:
        for sort in self._question.sorts:
            if asked := self.of_sort(sort):
                return asked[0]
        best = [*self.of_sort("name")[:1], *self.of_sort("number")[:1], *self.of_sort("date")[:1]]
        best = [each for each in best if each.sentence.leads or each.sentence.relevance or each.is_result]
        return max(best, key=lambda each: each.score - 3 * _is_seldom_the_finding(each.claim), default=None)

    @lazy
    def lead(self) -> Sentence | None:
        """The sentence that answers the question."""
        for sort in self._question.sorts:
            if (asked := self.of_sort(sort)) and len(asked[0].sentence.words) > 2:
                return asked[0].sentence
        return next(iter(self._likeliest), None)

    @lazy
    def option(self) -> Candidate | None:
        """The first of the question's own names that the answer takes up."""
        for sentence in self._likeliest[:1]:
            for name in sentence.claims_of("name"):
                if name.given and not name.compared and name.text in self._question.text:
                    return Candidate(0, name, sentence)
        return None

    @lazy
    def alternatives(self) -> list[Candidate]:
        """Names that the opening offers as another answer: "However, by revenue the leader is Globex"."""
        turns = [each for each in self.sentences[:5] if _CONTRAST.search(each.raw)]
        turns = [each for each in turns if each.relevance >= 0.5 or _TAKES_OVER.search(each.raw)]
        named = [found for sentence in turns for found in self._candidates_in(sentence, "name")]
        return [
            each
            for each in named
            if _ACTS.match(each.sentence.text, each.claim.end)
            and not (each.claim.aside or _CONCEDES.fullmatch(each.sentence.text, 0, each.claim.start))
        ]

    def same_sentences(self, other: "Reading") -> bool:
        """In any order, and whatever their blanks, emphasis and citations."""
        if len(self.sentences) != len(other.sentences):
            return False
        if self.words != other.words:
            return False
        return {each.key for each in self.sentences} == {each.key for each in other.sentences}

    def of_sort(self, sort: Sort) -> list[Candidate]:
        """The claims that may be the finding, likeliest first. Reading stops when one stands out."""
        if sort not in self._candidates:
            found: list[Candidate] = []
            for sentence in self._likeliest:
                if found and _promise(sentence) + 2 < max(each.score for each in found):
                    break
                found += self._candidates_in(sentence, sort)
            if sort == "verdict" and not found:
                found = self._implied_verdict()
            stated = any(not each.claim.aside for each in found)
            self._candidates[sort] = sorted(found, key=lambda each: -each.score) if stated else []
        return self._candidates[sort]

    def opening(self, sort: Sort) -> Candidate | None:
        """The best claim of the first leading sentence that has one."""
        for sentence in self._likeliest[:3]:
            found = self._candidates_in(sentence, sort) if sentence.leads else []
            if stated := [each for each in found if not each.claim.aside]:
                return max(stated, key=lambda each: each.score)
        return None

    def puts_forward(self, claim: Claim) -> Candidate | None:
        """The best place where a likely sentence makes this claim, and not only to set another against it."""
        hint = _hint(claim)
        found = [
            each
            for sentence in self._likeliest
            if hint in (sentence.words if hint.isalpha() else sentence.figures)
            for each in self._candidates_in(sentence, claim.sort)
            if each.claim.agrees_with(claim) and not (each.claim.compared or _PAST.search(sentence.text))
        ]
        return max(found, key=lambda each: each.score, default=None)

    def states(self, claim: Claim) -> bool:
        """Whether the claim is anywhere in the answer."""
        if claim.sort == "name":
            spelled = {part for part in claim.parts if part.isalpha()} <= self.words
            if not spelled or all(map(str.isalpha, claim.parts)):
                return spelled
        hint = _hint(claim)
        if hint.isalpha():
            return hint in self.words
        alike = self._sentences_by_figure.get(hint, [])[:_MOST_ALIKE]
        return any(claim.agrees_with(other) for sentence in alike for other in sentence.claims_of(claim.sort))

    def is_name(self, claim: Claim, sentence: Sentence) -> bool:
        """Whether a capital is there for a name, and not only because a sentence starts."""
        if not claim.doubtful or claim.text in self.mid_sentence:
            return True
        if not (sentence.leads or sentence.is_row or sentence.is_item or sentence.relevance):
            return False
        return claim.text.lower() not in self.mid_sentence and bool(_ACTS.match(sentence.text, claim.end))

    @lazy
    def mid_sentence(self) -> set[str]:
        """The words that follow another, as they are written there."""
        return set(re.findall(r" (?<=[a-z,] )\**+([A-Za-z]++)", self._body))

    @lazy
    def _likeliest(self) -> list[Sentence]:
        prominent = self.sentences
        if len(prominent) > _SENTENCES_WEIGHED:
            prominent = sorted(prominent, key=lambda each: -each.prominence - ("**" in each.raw))
        return sorted(prominent[:_SENTENCES_WEIGHED], key=_promise, reverse=True)[:_SENTENCES_READ]

    @lazy
    def _sentences_by_figure(self) -> dict[str, list[Sentence]]:
        index = defaultdict(list)
        for sentence in self.sentences:
            for figure in sentence.figures:
                index[figure].append(sentence)
        return index

    def _candidates_in(self, sentence: Sentence, sort: Sort) -> list[Candidate]:
        found, earlier = [], 0
        for claim in sentence.claims_of(sort):
            if not claim.given and (sort != "name" or self.is_name(claim, sentence)):
                score = sentence.weight + self._emphasis(claim, sentence) - 0.7 * min(earlier, 3)
                found.append(Candidate(score, claim, sentence))
                earlier += not (claim.aside or claim.compared)
        return found

    def _emphasis(self, claim: Claim, sentence: Sentence) -> float:
        text, asked = sentence.text, self._question.stems
        before = text[max(0, claim.start - 25) : claim.start]
        bold = min((len(span) for span in sentence.bold if claim.text in span), default=0)
        score = 0 if not bold else 2.5 if bold < len(claim.text) + 25 else 1.5
        score += 2 * (len(text) < len(claim.text) + 10)  # it stands alone
        if claim.sort == "number":
            score += not asked.isdisjoint(stems(words(text[claim.end : claim.end + 40])[:4]))  # "7 plants"
            score += 1.5 * (
                not self._question.measures.isdisjoint(stems(words(before)[-3:]))
            )  # "a total of 7"
            score += 0.7 * (not before or bool(_INTRODUCES.search(before))) - 2 * claim.doubtful
            score += self._form(claim, before, text[claim.end : claim.end + 20])
        elif claim.sort == "name":
            score += self._body.startswith("#") and claim.text in self._body[:300].partition("\n")[0]
            takes_over = before.endswith(("replaced by ", "succeeded by ")) or _TAKES_OVER.match(
                text, claim.end
            )
            score += 2 * bool(takes_over)
            # The finding is a subject or follows "is". In "the Acme plant", the name only describes.
            following = text[claim.end : claim.end + 30].partition(" ")[2].partition(" ")[0]
            score += 0.7 * bool(_INTRODUCES.search(before) or following in ("is", "was", "has"))
            score -= text[claim.end : claim.end + 1] == " " and before.endswith((" the ", " a ", " an "))
        return score - 3 * claim.aside - 2 * claim.compared - 0.5 * claim.doubtful

    def _form(self, claim: Claim, before: str, after: str) -> float:
        """Whether a number has the form that was asked for, and is the result of a sum and not a term."""
        question = self._question
        is_share = claim.text.endswith(("%", "cent")) or after.startswith(" percent")
        decimals = re.search(r"\.(\d+)", claim.text)
        score = float(question.wants_a_share and is_share)
        if question.decimals:
            score += bool(decimals) and len(decimals[1] if decimals else "") == question.decimals
        elif question.counted and not question.wants_a_share:
            score -= is_share or "currency" in claim.units
        if (
            _OPERATOR.match(after)
            or _OPERATOR.fullmatch(before[-3:])
            or (before.endswith(" – ") and "=" in after)
        ):
            return score - 1.5
        return score + 1.5 * before.endswith(("= ", "≈ "))

    def _implied_verdict(self) -> list[Candidate]:
        """An answer in the question's own words says yes, unless it denies them or takes the other side."""
        for sentence in self._likeliest[:1]:
            asked = [STANCES[word] for word in STANCES.keys() & self._question.words]
            taken = [(side, sentence.stances[matter]) for matter, side in asked if matter in sentence.stances]
            if taken or self._question.stems <= sentence.stems:
                other_side = any(all(side != each for each, _ in sides) for side, sides in taken)
                verdict = frozenset("n" if other_side or NEGATION.search(sentence.text) else "y")
                claim = Claim("verdict", sentence.stance, sentence.text.find(sentence.stance), verdict)
                return [Candidate(sentence.weight + 2, claim, sentence)]
        return []


def _is_seldom_the_finding(claim: Claim) -> bool:
    """Unless it was asked for."""
    return claim.sort == "date" or (claim.sort == "number" and claim.text.isalpha())


def _promise(sentence: Sentence) -> float:
    return sentence.weight + 1.5 * ("**" in sentence.raw)


def _hint(claim: Claim) -> str:
    """One of the `figures` or `words` of any sentence that makes the claim, however it is spelled there."""
    if claim.sort == "number":
        return min(figures(claim.text.partition(" ")[0]) or figures(claim.text), default="")
    numeric = sorted(part for part in claim.parts if not part.isalpha())
    return (
        min(figures(numeric[0]), default="")
        if numeric
        else max(words(claim.text), key=claim.parts.__contains__, default="")
    )
