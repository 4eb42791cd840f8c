"""From each released format's state to the next one's.

Constants are spelled out, since they say what a format's numbers meant whatever the code does today.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class State:
    """A part's stored name and fields. A field is whatever the user's file holds. Pickles name this class."""

    part: str
    fields: dict[str, Any]

    def given(self, **fields: object) -> State:
        """Return a copy with these fields added or replaced."""
        return State(self.part, self.fields | fields)


def _from_format_1(model: State) -> State:
    """Convert a model's state from format 1 to format 2."""
    old = model.fields
    features, certificate, provenance = old["features"], old["certificate"], old["provenance"]
    kinds, width, blocks, shares = (_matrix if features.part == "matrix_features" else _table)(features)
    layout = {"format": "table" if kinds else "libsvm"} | old["layout"]
    reading = {
        "format": layout["format"],
        "label": tuple(layout.get("label", ["label"] if kinds or old["layout"] else [])),
        "label_sep": layout.get("label_sep", "|"),
        "path_sep": layout.get("path_sep"),
        "unlabelled": layout.get("unlabelled", "keep"),
        "drop_zero": layout.get("drop_zero", False),
        "options": {},
    }
    nothing: dict[str, object] = {
        "overruled": np.empty(0, np.int64),
        "added": None,
        "merged": {},
        "retired": (),
    }
    scorer = old["scorer"]
    scorer = scorer.given(hasty=False) if scorer.part == "forest" else scorer
    return model.given(
        labels=old["labels"].given(drops_ancestors=False),
        scorer=scorer.given(sweeps=0) if scorer.part == "node_scorer" else scorer,
        schema=State("schema", {"kinds": kinds, "width": width, "reading": State("reading", reading)}),
        features=State("features", {"blocks": tuple(blocks), "shares": tuple(shares)}),
        calibration=old["calibration"].given(sharpness=5.0, elsewhere=-0.5, unfamiliar=1 / 3),
        certificate=certificate
        and certificate.given(
            basis="held-out" if certificate.fields["guaranteed"] else "cross-validated", left_out=0
        ),
        ledger=provenance and State("row_sample", provenance.fields),
        precedents=None,
        second_stage=None,
        none_label=None,
        corrections=State("corrections", nothing),
    )


_Features = tuple[dict[str, str], int | None, list[State], list[float]]


def _matrix(features: State) -> _Features:
    """Convert format 1's features of a matrix to the column kinds, width, blocks and shares of format 2."""
    names, counts = features.fields["names"] or (), features.fields["counts"]
    block = features.given(
        names=names, counts=counts and counts.given(idf=counts.fields["rarities"]), scales=None
    )
    return dict.fromkeys(names, "numeric"), features.fields["width"], [block], [1.0]


def _table(features: State) -> _Features:
    """Convert format 1's features of a table to the column kinds, width, blocks and shares of format 2."""
    kinds, blocks, embedding = {}, [], features.fields["embedding"]
    kind_of_part = {"text_column": "text", "number_column": "numeric", "category_column": "categorical"}
    for name, column in zip(features.fields["names"], features.fields["encoders"], strict=True):
        kinds[name] = kind_of_part[column.part]
        if kinds[name] == "text":
            lengths = np.array([0, 0.7, 0.7, 0.9, 0.7, 1, 0, 0])
            blocks.append(
                column.given(
                    name=name,
                    idf=column.fields["rarities"],
                    kind_lengths=lengths,
                    signs=False,
                    alphabet=np.empty(0, np.uint32),
                )
            )
        else:
            blocks.append(column.given(name=name, limit=10.0))
    texts = tuple(name for name in kinds if kinds[name] == "text")
    n_others, dense_share = len(kinds) - len(texts), embedding.fields["share"] if embedding else 0
    share = (1 - dense_share) / (len(texts) + bool(n_others))
    shares = [share if name in texts else share / n_others for name in kinds]
    if embedding:
        frozen = embedding.given(columns=texts, encoder=None, version=1)
        return kinds, None, [frozen, *blocks], [dense_share, *shares]
    return kinds, None, blocks, shares


def _from_format_2(model: State) -> State:
    """Convert a model's state from format 2 to format 3."""
    ledger, certificate, stage = (model.fields[name] for name in ("ledger", "certificate", "second_stage"))
    if ledger and ledger.part == "ledger":
        ledger = ledger.given(exact_keys=None, weighted=False)
    features, scorer = model.fields["features"], model.fields["scorer"]
    if scorer.part == "forest":
        scorer = scorer.given(skips_far_branches=scorer.fields["hasty"])
    blocks = [
        each.given(prompt=None) if each.part == "embedding" else each for each in features.fields["blocks"]
    ]
    return model.given(
        features=features.given(blocks=tuple(blocks)),
        certificate=certificate and _with_profile(certificate),
        scorer=scorer,
        ledger=ledger,
        corrections=model.fields["corrections"].given(added_keys=np.empty(0, np.int64)),
        second_stage=stage and _with_more_values(stage),
        calibration=model.fields["calibration"].given(subtree_weights=np.zeros(4)),
        track_record=None,
        known=None,
        filled=(),
        overrides=None,
        exits=(),
        schema=model.fields["schema"].given(rule_columns=()),
    )


def _with_more_values(stage: State) -> State:
    """Widen a second stage for the three values of evidence that format 3 added, with no weight."""
    judge = stage.fields["judge"]
    n_values = len(weights := judge.fields["weights"]) // 2 - 1
    wider = np.insert(weights, [n_values] * 3 + [2 * n_values] * 3, 0, axis=0)
    return stage.given(judge=judge.given(weights=wider))


def _with_profile(certificate: State) -> State:
    """Give a certificate of format 2 the profile that batches are tested against for drift.

    Of its rows, only the confidence was kept. With every word unknown, no batch can have more.
    """
    parts = {
        name: certificate.fields[name].given(repeated=None, disputed=None) for name in ("planning", "testing")
    }
    confidence = np.concatenate([part.fields["confidence"] for part in parts.values()]).clip(0, 1)
    sums = {"rows": len(confidence), "unknown": len(confidence), "confidence": float(confidence.sum())}
    return certificate.given(**parts, known=None, profile=State("profile", sums | {"labels": {}}))


MIGRATIONS = [_from_format_1, _from_format_2]
