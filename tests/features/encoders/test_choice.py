import pytest

from taxolearn._features.encoders.loading import ENGLISH, LARGE_ENGLISH, MULTILINGUAL, default_encoder

TRADES = ["Bakery", "hairdresser", "DENTIST", "car repair", "selling shoes", "lorry driver", "tax adviser"]
GERMAN = ["Bäckerei", "Friseur", "Zahnarzt", "Autowerkstatt", "Verkauf von Schuhen", "Steuerberater"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (TRADES * 500, ENGLISH),
        (TRADES * 100 + GERMAN, ENGLISH),
        ([*TRADES * 10, "a"], ENGLISH),
        ([], ENGLISH),
        (["", "12 345"], ENGLISH),
        (GERMAN, MULTILINGUAL),
        (TRADES * 500 + GERMAN * 300, MULTILINGUAL),
        (["面包店", "汽车修理", "牙科诊所"], MULTILINGUAL),
    ],
)
def test_texts_that_are_not_english_get_the_multilingual_encoder(texts, expected):
    assert default_encoder(texts) == expected
    assert default_encoder(texts, large=True) == (LARGE_ENGLISH if expected == ENGLISH else expected)
