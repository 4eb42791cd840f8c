"""A slow twin of a project's ledger, in plain Python. It compares every decision with every other."""

from dataclasses import dataclass, field
from math import comb

BLIND, RULING, CORRECTION, EXAMPLE = "blind", "ruling", "correction", "example"


@dataclass(eq=False)
class Act:
    """One decision, with all that its maker had seen."""

    row: tuple  # its batch and its id
    text: str
    who: str
    label: str
    version: int
    kind: str
    saw: list  # the events on the text when its maker got the row
    is_undone: bool = False
    is_party: bool = False  # the row waited for someone other than its maker


@dataclass(eq=False)
class Sample:
    """An audit, as it was drawn."""

    batch: str
    version: int
    risk: float
    earlier: list  # the acts before it
    members: dict  # each row's source, text, label and step
    drawn: set


@dataclass
class Twin:
    """The facts of a project, and the laws worked out from them in the slowest, plainest way."""

    level: float
    texts: dict = field(default_factory=dict)  # by row
    acts: list = field(default_factory=list)
    events: list = field(default_factory=list)  # each act once as it is made, and again if it is undone
    crosswalks: list = field(default_factory=list)
    samples: list = field(default_factory=list)

    @property
    def version(self):
        return len(self.crosswalks)

    def moved(self, label, version, to=None):
        """Return the codes that a label of one taxonomy version has become in a later one."""
        codes = {label}
        for crosswalk in self.crosswalks[version:to]:
            codes = {new for code in codes for new in crosswalk.get(code, code)}
        return frozenset(codes)

    def meaning(self, act):
        return self.moved(act.label, act.version)

    def on(self, text):
        """Return all acts on a text, oldest first."""
        return [act for act in self.acts if act.text == text]

    def view(self, text):
        """Return the events that someone who gets a row with this text now has seen."""
        return [act for act in self.events if act.text == text]

    def add(self, *acts):
        self.acts += acts
        self.events += acts

    def undo(self, act):
        if not act.is_undone:
            act.is_undone = True
            self.events.append(act)

    def live(self, text):
        """Return the acts on a text that are not undone."""
        return [act for act in self.on(text) if not act.is_undone]

    def standing(self, text):
        """Return the acts on a text that are neither undone nor replaced."""
        live = self.live(text)
        return [
            old for at, old in enumerate(live) if not any(self.replaces(new, old) for new in live[at + 1 :])
        ]

    def replaces(self, new, old):
        """Tell whether a later act takes the place of an earlier one."""
        if new.kind == EXAMPLE:
            return False
        if len(self.meaning(old)) > 1 and new.version > old.version:
            return True
        if (new.row, new.who) == (old.row, old.who) and old.kind != EXAMPLE and len(new.saw) >= len(old.saw):
            return True
        if new.kind == BLIND or old not in new.saw:
            return False
        is_in_reach = new.kind == CORRECTION or (new.row[0] == old.row[0] and old.kind != EXAMPLE)
        return new.row == old.row or (is_in_reach and self.meaning(new) != self.meaning(old))

    def own_word(self, row):
        """Return the acts that stand on a row, and whether two people's acts on its text crossed."""
        standing = self.standing(self.texts[row])
        personal = [act for act in standing if act.kind != EXAMPLE and act.row[0] == row[0]]
        own = [act for act in personal if act.row == row] or [act for act in standing if act.row == row][-1:]
        is_raced = any(
            old not in new.saw and old.who != new.who and self.meaning(old) != self.meaning(new)
            for at, old in enumerate(personal)
            for new in personal[at + 1 :]
        )
        return own, is_raced

    def is_error(self, sample, row):
        """Tell whether a drawn answer is uncoded, or a person differed and nobody else has agreed since."""
        _, text, label, _ = sample.members[row]
        later = [
            x for x in self.live(text) if x not in sample.earlier and (x.kind != EXAMPLE or x.row == row)
        ]

        def agrees(act):
            version = max(act.version, sample.version)
            return self.moved(act.label, act.version, version) == self.moved(label, sample.version, version)

        own = [act for act in later if act.row[0] == sample.batch] or later[:1]
        return not later or any(
            not agrees(act) and not any(agrees(x) and x.who != act.who for x in later[later.index(act) :])
            for act in own
        )

    def vouches(self, sample, row):
        """Tell whether the sample of a row's own source rules out too many errors, at its step or later."""
        source, _, _, step = sample.members[row]
        own = {
            each: at
            for each, (by, _, label, at) in sample.members.items()
            if by == source
            and (
                len(self.moved(label, sample.version)) == 1
                or (each in sample.drawn and self.is_error(sample, each))
            )
        }
        for last in range(step, max(own.values()) + 1):
            rows = [each for each in own if own[each] <= last]
            drawn = [each for each in rows if each in sample.drawn]
            # A split answer that nobody coded is no evidence either way.
            drawn = [x for x in drawn if len(self.moved(sample.members[x][2], sample.version)) == 1]
            errors = sum(self.is_error(sample, each) for each in drawn)
            bad = int((1 - self.level) * len(rows) + 1e-9) + 1
            ways = sum(comb(bad, k) * comb(len(rows) - bad, len(drawn) - k) for k in range(errors + 1))
            if ways / comb(len(rows), len(drawn)) <= sample.risk + 1e-9:
                return True
        return False
