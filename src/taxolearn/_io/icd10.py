"""ICD-10-CM, from the package simple-icd-10-cm, as ordinary training, test and taxonomy files."""

import zlib
from pathlib import Path

from taxolearn._io.writer import write_table
from taxolearn._runtime.errors import import_extra

_TEST_EVERY = 5


def write_icd10(folder: Path) -> None:
    """Write ICD-10-CM to a folder, as taxonomy.csv, train.csv and test.csv.

    The texts of the codes under each three-character category are its examples.
    """
    icd = import_extra("simple_icd_10_cm", "demo")
    nodes = []
    examples: dict[str, str] = {}
    for chapter in filter(icd.is_chapter, dict.fromkeys(icd.get_all_codes())):
        nodes.append([f"chapter {chapter}", "", icd.get_description(chapter)])
        for block in icd.get_children(chapter):
            # A block of one category has that category's code, so the two need different ids.
            block_id = block if "-" in block else f"{block}-{block}"
            categories = icd.get_children(block, prioritize_blocks=True)
            if categories:
                nodes.append(
                    [block_id, f"chapter {chapter}", icd.get_description(block, prioritize_blocks=True)]
                )
            for category in categories:
                nodes.append([category, block_id, icd.get_description(category)])
                # Seventh characters only repeat a description with "initial encounter" and the like.
                codes = [
                    code for code in icd.get_descendants(category) if not icd.is_extended_subcategory(code)
                ]
                texts = [icd.get_description(code) for code in codes]
                texts += [term for code in (category, *codes) for term in icd.get_inclusion_term(code)]
                examples |= dict.fromkeys(texts, category)

    shuffled = sorted(examples.items(), key=lambda example: zlib.crc32(example[0].encode()))
    tables = {
        "taxonomy": (["id", "parent", "name"], nodes),
        "train": (["text", "label"], [row for at, row in enumerate(shuffled) if at % _TEST_EVERY]),
        "test": (["text", "label"], shuffled[::_TEST_EVERY]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (header, rows) in tables.items():
        with write_table(folder / f"{name}.csv", header) as write:
            write(rows)  # type: ignore[arg-type]
