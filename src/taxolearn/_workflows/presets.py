"""What each preset fills in, where a user left a setting open."""

from typing import NamedTuple

from taxolearn._runtime.errors import check_choice

FINE_TUNE_SECONDS = 1200.0
MANY_ROWS = 50_000


class Preset(NamedTuple):
    """The settings that a preset stands for."""

    n_trees: int
    prunes_hard: bool  # with weights
    second_stage: bool  # with the examples that it keeps, and respelling
    text_advice: str
    networks: bool = False  # whether they are tried on rows without text
    pretrained: bool = False  # texts get a sentence encoder, which is fine-tuned if they are enough

    def advice(self, *, has_text: bool) -> str:
        """Return a sentence on what the next larger preset would bring, or "" if there is none."""
        if has_text:
            return self.text_advice
        return "" if self.networks else "--preset best tries neural networks on these numbers, in minutes."


PRESETS = {
    "fast": Preset(
        1, True, False, "--preset default accepts more rows. It needs no download, only a few times as long."
    ),
    "default": Preset(
        2,
        False,
        True,
        "--preset best accepts more rows. It needs the extra 'fine-tune', a download, and half an hour.",
    ),
    "best": Preset(2, False, True, "", networks=True, pretrained=True),
}


def preset_named(name: str) -> Preset:
    """Return the preset of this name, and refuse an unknown one."""
    check_choice("preset", name, list(PRESETS))
    return PRESETS[name]
